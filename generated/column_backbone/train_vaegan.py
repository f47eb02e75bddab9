"""Train `vaegan` for the study `column_backbone`.

Generated from specs/column_backbone.yaml.
"""

# isort: skip_file
from sklearn.gaussian_process.kernels import DotProduct, Matern, WhiteKernel

from specc.estimators import GaussianProcess, Peak, Vaegan
from study import prepared, study

model = prepared(
    Vaegan(random_state=0),
    basis=Peak(
        GaussianProcess(
            kernel=1.0 * Matern(nu=2.5) + 0.1 * DotProduct() + WhiteKernel(0.1),
            random_state=0,
        ),
    ),
)

if __name__ == "__main__":
    study.run({"vaegan": model})
