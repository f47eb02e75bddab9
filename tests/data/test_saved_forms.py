"""One study, however its table and its spec were saved."""

import openpyxl

import specc
from tests.projects import smooth_table

SPEC = "data: table.csv\ntarget: y\nfeatures: [a, b, kind]\nmodels: {ridge: }\n"


def test_every_form_of_the_table_and_the_spec_gives_the_same_results(project):
    table = smooth_table(rows=30)
    table = table.with_columns(table[name].round(5) for name in "abcy")
    text = table.write_csv()
    header, body = text.split("\n", 1)
    forms = {
        "semicolons": table.write_csv(separator=";", decimal_comma=True).encode(),
        "capitals": f"{header.upper()}\n{body}".encode(),
        "title": f"Tests, 2024\n\n{text}".encode(),
        "empty rows": text.replace("\n", "\n\n,,,,\n").encode(),
        "windows": text.replace("\n", "\r\n").encode("utf-8-sig"),
        "utf-16": text.replace(",", "\t").encode("utf-16"),
        "blanks": text.replace(",", "   ").encode(),
    }
    file = project.folder / "table.csv"
    expected = project.run(SPEC, table).results_hash
    book = openpyxl.Workbook()
    for row in [table.columns, *table.rows()]:
        book.active.append(row)
    book.save(file)
    forms["workbook"] = file.read_bytes()
    for name, content in forms.items():
        file.write_bytes(content)
        assert project.run(SPEC).results_hash == expected, name
    spec = project.folder / "study.yaml"
    for encoding in ("utf-8", "utf-8-sig"):
        spec.write_text(SPEC, encoding=encoding, newline="\r\n")
        assert specc.run(spec, project=project.folder, workers=1).results_hash == expected, encoding
