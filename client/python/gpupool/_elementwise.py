"""The elementwise functions of proto/ops/functors.hpp, under NumPy's names and the array API standard's."""

from gpupool._ufunc import Binary, Unary, ufunc

__all__ = [
    "abs", "absolute", "acos", "acosh", "add", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh",
    "asin", "asinh", "atan", "atan2", "atanh", "bitwise_and", "bitwise_invert", "bitwise_left_shift", "bitwise_not",
    "bitwise_or", "bitwise_right_shift", "bitwise_xor", "cbrt", "ceil", "conj", "conjugate", "copysign", "cos", "cosh",
    "deg2rad", "degrees", "divide", "equal", "exp", "exp2", "expm1", "fabs", "floor", "floor_divide", "fmax", "fmin",
    "fmod", "gcd", "greater", "greater_equal", "heaviside", "hypot", "invert", "isfinite", "isinf", "isnan", "lcm",
    "left_shift", "less", "less_equal", "log", "log1p", "log2", "log10", "logaddexp", "logaddexp2", "logical_and",
    "logical_not", "logical_or", "logical_xor", "maximum", "minimum", "mod", "multiply", "negative", "nextafter",
    "not_equal", "positive", "pow", "power", "rad2deg", "radians", "reciprocal", "remainder", "right_shift", "rint",
    "sign", "signbit", "sin", "sinh", "sqrt", "square", "subtract", "tan", "tanh", "true_divide", "trunc", "ufunc",
]  # fmt: skip


absolute = abs = Unary("absolute")
arccos = acos = Unary("arccos")
arccosh = acosh = Unary("arccosh")
arcsin = asin = Unary("arcsin")
arcsinh = asinh = Unary("arcsinh")
arctan = atan = Unary("arctan")
arctanh = atanh = Unary("arctanh")
cbrt = Unary("cbrt")
ceil = Unary("ceil")
conjugate = conj = Unary("conjugate")
cos = Unary("cos")
cosh = Unary("cosh")
deg2rad = radians = Unary("deg2rad")
exp = Unary("exp")
exp2 = Unary("exp2")
expm1 = Unary("expm1")
fabs = Unary("fabs")
floor = Unary("floor")
invert = bitwise_invert = bitwise_not = Unary("invert")
isfinite = Unary("isfinite")
isinf = Unary("isinf")
isnan = Unary("isnan")
log = Unary("log")
log10 = Unary("log10")
log1p = Unary("log1p")
log2 = Unary("log2")
logical_not = Unary("logical_not")
negative = Unary("negative")
positive = Unary("positive")
rad2deg = degrees = Unary("rad2deg")
reciprocal = Unary("reciprocal")
rint = Unary("rint")
sign = Unary("sign")
signbit = Unary("signbit")
sin = Unary("sin")
sinh = Unary("sinh")
sqrt = Unary("sqrt")
square = Unary("square")
tan = Unary("tan")
tanh = Unary("tanh")
trunc = Unary("trunc")

add = Binary("add")
arctan2 = atan2 = Binary("arctan2")
bitwise_and = Binary("bitwise_and")
bitwise_or = Binary("bitwise_or")
bitwise_xor = Binary("bitwise_xor")
copysign = Binary("copysign")
divide = true_divide = Binary("divide")
equal = Binary("equal")
floor_divide = Binary("floor_divide")
fmax = Binary("fmax")
fmin = Binary("fmin")
fmod = Binary("fmod")
gcd = Binary("gcd")
greater = Binary("greater")
greater_equal = Binary("greater_equal")
heaviside = Binary("heaviside")
hypot = Binary("hypot")
lcm = Binary("lcm")
left_shift = bitwise_left_shift = Binary("left_shift")
less = Binary("less")
less_equal = Binary("less_equal")
logaddexp = Binary("logaddexp")
logaddexp2 = Binary("logaddexp2")
logical_and = Binary("logical_and")
logical_or = Binary("logical_or")
logical_xor = Binary("logical_xor")
maximum = Binary("maximum")
minimum = Binary("minimum")
multiply = Binary("multiply")
nextafter = Binary("nextafter")
not_equal = Binary("not_equal")
power = pow = Binary("power")
remainder = mod = Binary("remainder")
right_shift = bitwise_right_shift = Binary("right_shift")
subtract = Binary("subtract")
