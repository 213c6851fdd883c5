// One part of features.cu, small enough for the mutation test.
#include "busy_switch.cuh"
