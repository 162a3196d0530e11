// How a plan's product takes in another array, which may be out itself. These are the values of numeric.Combine.
#define ADD_THEN_ACTIVATE 1
#define ACTIVATE_THEN_ADD 2
#define ACTIVATE_THEN_MULTIPLY 3
