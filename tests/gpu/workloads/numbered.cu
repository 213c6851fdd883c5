// Says which of a fatbin's entries ran.
extern "C" __global__ void scale(int *value, char)
{
    *value = NUMBER;
}
