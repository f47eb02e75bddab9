"""Every normalization of a feature or of the target."""

NORMALIZATIONS = {
    "none": "Leaves the values as they are.",
    "standard": "Subtracts the mean and divides by the standard deviation.",
    "min_max": "Maps the training range to 0..1.",
    "robust": "Subtracts the median and divides by the interquartile range.",
    "quantile": "Maps the training quantiles to those of a normal distribution.",
    "log": "The natural logarithm. Every value must be above 0.",
    "log_if_skewed": "The logarithm of those columns whose training values are all above 0 and skewed right.",
    "robust_clipped": "As `robust`, and then values far out are bent smoothly to stay within -3..3.",
    "yeo_johnson": "The power transform that brings the values closest to a standard normal distribution.",
}
