// Functions of two broadcast elements `x` and `y`, and the choice between two.
#include "plugins/cuda/kernels/map.cuh"

#define COMBINE(name, T, Out, expression)                                                  \
  KERNEL(name, map_args) {                                                                 \
    using Element [[maybe_unused]] = T;                                                    \
    map<Out, T, T>(args, [&](Wide<T> x, Wide<T> y) -> Wide<Out> { return (expression); }); \
  }
#define BINARY(name, T, expression) COMBINE(name, T, T, expression)
#define PREDICATE(name, T, expression) COMBINE(name, T, bool8, expression)

template <typename T>
DEVICE T integer_power(T x, T exponent, fault_target fault) {
  if (exponent < 0) raise_fault(fault);
  auto result = wrapping(T{1});
  for (auto base = wrapping(x); exponent > 0; exponent >>= 1, base *= base) {
    if (exponent & 1) result *= base;
  }
  return result;
}

// Whether a truncated division that left this remainder was rounded up.
template <typename T>
DEVICE bool was_rounded_up(T remainder, T y) {
  return remainder != 0 && (remainder < 0) != (y < 0);
}

template <typename T>
DEVICE T floored_remainder(T remainder, T y) {
  return was_rounded_up(remainder, y) ? remainder + y : remainder;
}

template <typename T>
DEVICE T floored_division(T x, T y, bool gives_remainder, fault_target fault) {
  const T quotient = integer_quotient(x, y, fault);
  const T remainder = y == 0 ? 0 : wrapping(x) - wrapping(quotient) * wrapping(y);
  return gives_remainder ? floored_remainder(remainder, y)
                         : quotient - was_rounded_up(remainder, y);
}

// Add, AddN and BiasAdd use AddV2's functions.
FOR_NUMBERS(BINARY, AddV2, wrapping(x) + wrapping(y))
FOR_FLOAT(BINARY, DivNoNan, y == 0 ? 0 : x / y)
// The quotient is rounded to the dtype before the floor, as in TensorFlow.
FOR_FLOAT(BINARY, FloorDiv, floorf(Element(x / y)))
FOR_INTEGERS(BINARY, FloorDiv, floored_division(x, y, false, args.fault))
FOR_FLOAT(BINARY, FloorMod, floored_remainder(fmodf(x, y), y))
FOR_INTEGERS(BINARY, FloorMod, floored_division(x, y, true, args.fault))
FOR_NUMBERS(BINARY, Maximum, larger(x, y))
FOR_NUMBERS(BINARY, Minimum, smaller(x, y))
FOR_NUMBERS(BINARY, Mul, wrapping(x) * wrapping(y))
FOR_FLOAT(BINARY, Pow, powf(x, y))
FOR_INTEGERS(BINARY, Pow, integer_power(x, y, args.fault))
FOR_FLOAT(BINARY, RealDiv, x / y)
FOR_INTEGERS(BINARY, RealDiv, integer_quotient(x, y, args.fault))
FOR_NUMBERS(BINARY, SquaredDifference, (wrapping(x) - wrapping(y)) * (wrapping(x) - wrapping(y)))
FOR_NUMBERS(BINARY, Sub, wrapping(x) - wrapping(y))

FOR_NUMBERS(PREDICATE, Equal, x == y)
FOR_BOOL(PREDICATE, Equal, !x == !y)
FOR_NUMBERS(PREDICATE, Greater, x > y)
FOR_NUMBERS(PREDICATE, GreaterEqual, x >= y)
FOR_NUMBERS(PREDICATE, Less, x < y)
FOR_NUMBERS(PREDICATE, LessEqual, x <= y)
FOR_BOOL(PREDICATE, LogicalAnd, (x && y))
FOR_BOOL(PREDICATE, LogicalOr, (x || y))
FOR_NUMBERS(PREDICATE, NotEqual, x != y)
FOR_BOOL(PREDICATE, NotEqual, !x != !y)

#define CHOOSE(name, T, expression)                                                    \
  KERNEL(name, map_args) {                                                             \
    map<T, bool8, T, T>(args, [](bool8 condition, T t, T e) { return (expression); }); \
  }

// Select uses SelectV2's functions.
FOR_NUMBERS(CHOOSE, SelectV2, condition ? t : e)
FOR_BOOL(CHOOSE, SelectV2, condition ? t : e)
