// The attacks on a recursion, with room for only the two registers of a compact path.
#define CEILING __maxnreg__(26)
#include "hijack_recursion.cu"
