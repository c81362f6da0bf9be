"""What the doctor checks. Each check costs a few compilations, so none repeats another's code."""

from dataclasses import dataclass

# What can be wrong besides a variant.
PROLOGUES = "prologues"
IMAGE_STORAGE = "image_storage"
HALF_TYPES = "half_types"
PORTABLE = "portable"
FEATURES = (PROLOGUES, IMAGE_STORAGE, HALF_TYPES)
# Variants that exist only with a prologue.
PRODUCT_NORM = "product_norm"
BLOCK = "block"


@dataclass(frozen=True)
class Check:
    target: str  # a variant or a feature
    subject: str  # the model, by its name in `subjects`
    precision: str = "fp32"

    @property
    def is_half(self) -> bool:
        return self.precision != "fp32"

    def __str__(self) -> str:
        return f"{self.target} on {self.subject} in {self.precision}"


# A check comes after those of everything else that it runs.
CHECKS = (
    Check("map", "elementwise"),
    Check("pad", "padding"),
    Check("gather", "lookup"),
    Check("scatter", "scattering"),
    Check("merge", "ranking"),
    Check("suppress", "suppression"),
    Check("warp", "warping"),
    Check("resample", "bilinear"),
    Check("pool", "pooling"),
    Check("reduce", "mean"),
    Check("normalize", "softmax"),
    Check("depthwise", "depthwise"),
    Check("patch", "large_window"),
    Check("direct", "stem"),
    Check("direct", "convolutions"),
    Check("recurrence", "recurrent"),
    Check("attention", "attention"),
    Check("flash_tiles", "attention"),
    Check("decoding", "token"),
    Check(PRODUCT_NORM, "encoder"),
    Check("image", "convolutions"),
    Check("tiled", "convolutions"),
    Check("pipelined", "convolutions"),
    Check("winograd", "convolutions"),
    Check("matvec", "vector"),
    Check("direct", "packed"),
    Check("tiled", "packed"),
    Check("matvec", "packed"),
    Check("integer", "signed"),
    Check("integer", "asymmetric"),
    Check(BLOCK, "residuals"),
    Check(PROLOGUES, "block"),
    Check(PROLOGUES, "token"),
    Check(IMAGE_STORAGE, "block"),
    Check(HALF_TYPES, "elementwise", "fp16"),
    Check("depthwise", "depthwise", "fp16"),
    Check("direct", "convolutions", "fp16"),
    Check("image", "convolutions", "fp16"),
    Check("tiled", "convolutions", "fp16"),
    Check("half_products", "convolutions", "fp16"),
    Check("tensor_core", "convolutions", "fp16"),
    Check("flash_mma", "heads", "fp16"),
    Check("tensor_pipeline", "convolutions", "fp16"),
    Check("half_sums", "convolutions", "fp16-fast"),
    Check("half_sums_depthwise", "depthwise", "fp16-fast"),
    Check(IMAGE_STORAGE, "block", "fp16"),
)

TARGETS = tuple(dict.fromkeys(check.target for check in CHECKS))
VARIANTS = frozenset(TARGETS) - set(FEATURES)
AVOIDABLE = VARIANTS | {PROLOGUES, IMAGE_STORAGE}
