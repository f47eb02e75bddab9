import numpy as np
import polars as pl

from tests.projects import smooth_table


def test_pls_on_collinear_features_is_the_closed_form_and_is_reported(project):
    table = smooth_table().with_columns(total=pl.col("a") + pl.col("b"), held=pl.int_range(60) >= 45)
    run = project.run(
        """
        features: [a, b, total]
        split: {test: {where: held}, folds: 2}
        models: {pls: {params: {n_components: 1}}}
        metrics: [a20, rmse]
        """,
        table,
    )
    X, y = table.select("a", "b", "total").to_numpy(), table["y"].to_numpy()[:45]
    X = (X - X[:45].mean(axis=0)) / X[:45].std(axis=0)
    component = X @ (X[:45].T @ y)
    expected = np.polyval(np.polyfit(component[:45], y, 1), component[45:])
    rows = run.table("predictions").filter(part="test").sort(pl.col("row_id").cast(int))
    np.testing.assert_allclose(rows["predicted"], expected)

    assert project.cli("report", "study", "-o", project.folder / "page.html").exit_code == 0
    page = (project.folder / "page.html").read_text(encoding="utf-8")
    assert "partial least squares regression" in page and "a20" in page
