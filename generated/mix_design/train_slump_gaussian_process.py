"""Train `gaussian_process` for `slump`, in the study `mix_design`.

Generated from specs/mix_design.yaml.
"""

# isort: skip_file
from sklearn.gaussian_process.kernels import DotProduct, Matern, WhiteKernel

from specc.estimators import GaussianProcess
from study import study
from target_slump import prepared

model = prepared(
    GaussianProcess(
        kernel=1.0 * Matern(nu=2.5) + 0.1 * DotProduct() + WhiteKernel(0.1),
        random_state=0,
    ),
)

if __name__ == "__main__":
    study.run({"slump": {"gaussian_process": model}})
