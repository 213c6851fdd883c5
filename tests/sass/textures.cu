// Every kind of texture and surface access, with a handle that is uniform and one that is not.
#include <cuda_runtime.h>

typedef cudaTextureObject_t Texture;
typedef cudaSurfaceObject_t Surface;

template <class T> __device__ void fetch(Texture t, const float *p, const float4 *g, T *out)
{
    const float2 *h = (const float2 *)g;
    int layer = (int)p[9];
    bool resident;

    *out++ = tex1Dfetch<T>(t, layer);
    *out++ = tex1D<T>(t, p[0]);
    *out++ = tex2D<T>(t, p[0], p[1]);
    *out++ = tex3D<T>(t, p[0], p[1], p[2]);
    *out++ = tex1DLayered<T>(t, p[0], layer);
    *out++ = tex2DLayered<T>(t, p[0], p[1], layer);
    *out++ = texCubemap<T>(t, p[0], p[1], p[2]);
    *out++ = texCubemapLayered<T>(t, p[0], p[1], p[2], layer);
    *out++ = tex1DLod<T>(t, p[0], p[3]);
    *out++ = tex2DLod<T>(t, p[0], p[1], p[3]);
    *out++ = tex3DLod<T>(t, p[0], p[1], p[2], p[3]);
    *out++ = tex1DLayeredLod<T>(t, p[0], layer, p[3]);
    *out++ = tex2DLayeredLod<T>(t, p[0], p[1], layer, p[3]);
    *out++ = texCubemapLod<T>(t, p[0], p[1], p[2], p[3]);
    *out++ = texCubemapLayeredLod<T>(t, p[0], p[1], p[2], layer, p[3]);
    *out++ = tex1DGrad<T>(t, p[0], p[4], p[5]);
    *out++ = tex2DGrad<T>(t, p[0], p[1], h[0], h[1]);
    *out++ = tex3DGrad<T>(t, p[0], p[1], p[2], g[0], g[1]);
    *out++ = tex1DLayeredGrad<T>(t, p[0], layer, p[4], p[5]);
    *out++ = tex2DLayeredGrad<T>(t, p[0], p[1], layer, h[0], h[1]);
    *out++ = texCubemapGrad<T>(t, p[0], p[1], p[2], g[0], g[1]);
    *out = tex2D<T>(t, p[6], p[7], &resident);
    out[resident] = T();
}

// What only PTX can ask for: offsets, depth comparison, halves, samples and queries.
#define FETCH(instruction, operands)                                                               \
    asm volatile(instruction " {%0, %1, %2, %3}, " operands ";"                                    \
                 : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)                                      \
                 : "l"(t), "f"(p[0]), "f"(p[1]), "f"(p[2]), "r"(n[0]), "r"(n[1]), "r"(n[2]));      \
    *out++ = v
#define QUERY(instruction, operands)                                                               \
    asm volatile(instruction " %0, " operands ";" : "=r"(n[3]) : "l"(t), "r"(n[3]))

__device__ void fetch_more(Texture t, const float *p, int *n, float4 *out)
{
    float4 v;

    FETCH("tex.2d.v4.f32.f32", "[%4, {%5, %6}], {%8, %9}");
    FETCH("tex.2d.v4.f32.f32", "[%4, {%5, %6}], %7");
    FETCH("tex.level.a2d.v4.f32.f32", "[%4, {%10, %5, %6, %6}], %7, {%8, %9}, %7");
    FETCH("tex.grad.2d.v4.f32.f32", "[%4, {%5, %6}], {%5, %7}, {%6, %7}, {%8, %9}");
    FETCH("tex.2d.v4.f32.s32", "[%4, {%8, %9}]");
    FETCH("tex.level.3d.v4.f32.s32", "[%4, {%8, %9, %10, %10}], %9, {%8, %9, %10, %10}");
    FETCH("tex.2dms.v4.f32.s32", "[%4, {%8, %9, %10, %10}]");
    FETCH("tex.a2dms.v4.f32.s32", "[%4, {%8, %9, %10, %9}]");
    FETCH("tld4.g.2d.v4.f32.f32", "[%4, {%5, %6}]");
    FETCH("tld4.r.a2d.v4.f32.f32", "[%4, {%10, %5, %6, %6}], {%8, %9}, %7");
    FETCH("tld4.b.acube.v4.f32.f32", "[%4, {%10, %5, %6, %7}]");
    asm volatile("tex.2d.v2.f16x2.f32 {%0, %1}, [%2, {%3, %4}];"
                 : "=r"(n[4]), "=r"(n[5])
                 : "l"(t), "f"(p[0]), "f"(p[1]));
    QUERY("txq.width.b32", "[%1]");
    QUERY("txq.level.height.b32", "[%1], %2");
    QUERY("txq.num_samples.b32", "[%1]");
    QUERY("suq.depth.b32", "[%1]");
}

template <class T> __device__ void move(Surface s, const int *n)
{
    surf1Dwrite(surf2Dread<T>(s, n[0], n[1]), s, n[2]);
    surf2Dwrite(surf3Dread<T>(s, n[0], n[1], n[2]), s, n[3], n[4]);
    surf3Dwrite(surf1DLayeredread<T>(s, n[0], n[1]), s, n[3], n[4], n[5]);
    surf1DLayeredwrite(surf2DLayeredread<T>(s, n[0], n[1], n[2]), s, n[3], n[4]);
    surf2DLayeredwrite(surf1Dread<T>(s, n[0], cudaBoundaryModeZero), s, n[3], n[4], n[5]);
}

__device__ __forceinline__ void use(Texture t, Surface s, float *p, int *n, float4 *out)
{
    fetch<float>(t, p, out, p + 64);
    fetch<float2>(t, p + 16, out, (float2 *)p + 64);
    fetch<float4>(t, p + 32, out, out + 64);
    fetch_more(t, p, n, out + 128);
    move<char>(s, n);
    move<int2>(s, n + 8);
    move<int4>(s, n + 16);
    asm volatile("sured.b.add.2d.u32.trap [%0, {%1, %2}], %1;" ::"l"(s), "r"(n[0]), "r"(n[1]));
    asm volatile("sured.b.add.1d.u64.trap [%0, {%1}], %0;" ::"l"(s), "r"(n[0]));
    asm volatile("sured.p.min.1d.b32.trap [%0, {%1}], %2;" ::"l"(s), "r"(n[0]), "r"(n[1]));
    asm volatile("sust.p.1d.v2.b32.trap [%0, {%1}], {%1, %2};" ::"l"(s), "r"(n[0]), "r"(n[1]));
}

__global__ void uniform_handles(Texture t, Surface s, float *p, int *n, float4 *out)
{
    use(t, s, p + threadIdx.x, n + threadIdx.x, out + threadIdx.x);
}

__global__ void uniform_operands(Texture t, Surface s, int layer, float level, float4 *out)
{
    float x = threadIdx.x;

    out[0] = tex2DLayeredLod<float4>(t, x, x + 1, layer, level);
    out[1] = tex1DLayered<float4>(t, x, layer);
    out[2] = tex2DLod<float4>(t, x, x + 2, 2.0f);
    asm volatile("tex.level.2d.v4.f32.s32 {%0, %1, %2, %3}, [%4, {%5, %5}], %6, {1, 2};"
                 : "=f"(out[3].x), "=f"(out[3].y), "=f"(out[3].z), "=f"(out[3].w)
                 : "l"(t), "r"(threadIdx.x), "r"(layer));
    surf2DLayeredwrite(x, s, threadIdx.x, threadIdx.y, layer);
}

__global__ void lane_handles(const Texture *t, const Surface *s, float *p, int *n, float4 *out)
{
    use(t[threadIdx.x], s[threadIdx.x], p + threadIdx.x, n + threadIdx.x, out + threadIdx.x);
}
