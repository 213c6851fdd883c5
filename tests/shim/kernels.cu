// With -DPRIVATE these have the parameter layout that patching gives, and so can stand for patched
// kernels in front of the stand-in driver.
struct private_param {
    unsigned long long words[6];
};

#ifdef PRIVATE
#define ONLY_PRIVATE private_param
#define AND_PRIVATE , private_param
#else
#define ONLY_PRIVATE
#define AND_PRIVATE
#endif

// Nine bytes of parameters, so that a gap comes before the private one.
extern "C" __global__ void scale(int *value, char factor AND_PRIVATE)
{
    *value *= factor;
}

extern "C" __global__ void bare(ONLY_PRIVATE)
{
}

extern "C" __global__ void plain(int *value, char addend)
{
    *value += addend;
}
