// Instructions that libraries seldom use. These kernels are only compiled, and never run.
#include <stdint.h>
#include <stdio.h>

#define HAS(sm) (__CUDA_ARCH__ >= sm * 10)
#define IS(sm) (__CUDA_ARCH__ / 100 == sm / 10)
#define TENSOR_MEMORY (IS(100) || IS(110))

// Runs PTX on 16 words, 4 long words and a predicate, which come from memory and go back to it.
#define RUN(text)                                                                                  \
    do {                                                                                           \
        asm volatile(                                                                              \
            "{ .reg .b32 r<16>; .reg .b64 d<4>; .reg .b16 h<4>; .reg .b8 b; .reg .pred p;"         \
            ".reg .b128 q;"                                                                        \
            "ld.volatile.v4.b32 {r0, r1, r2, r3}, [%0];"                                           \
            "ld.volatile.v4.b32 {r4, r5, r6, r7}, [%0 + 16];"                                      \
            "ld.volatile.v4.b32 {r8, r9, r10, r11}, [%0 + 32];"                                    \
            "ld.volatile.v4.b32 {r12, r13, r14, r15}, [%0 + 48];"                                  \
            "ld.volatile.v2.b64 {d0, d1}, [%0 + 64];"                                              \
            "ld.volatile.v2.b64 {d2, d3}, [%0 + 80];"                                              \
            "mov.b64 {h0, h1, h2, h3}, d3; setp.ne.u32 p, r15, 0;" text ";"                        \
            "@p st.volatile.v4.b32 [%0], {r0, r1, r2, r3};"                                        \
            "st.volatile.v2.b64 [%0 + 64], {d0, d1}; st.volatile.b16 [%0 + 96], h0; }" ::"l"(      \
                data + threadIdx.x),                                                               \
            "r"(word), "l"(address)                                                                \
            : "memory");                                                                           \
    } while (0)
#define KERNEL(name) __global__ void name(uint4 *data, uint32_t word, uint64_t address)
#define SUMS "{r0, r1, r2, r3}"
#define A4_B2 SUMS ", {r4, r5, r6, r7}, {r8, r9}, " SUMS
#define A4_B4 SUMS ", {r4, r5, r6, r7}, {r8, r9, r10, r11}, " SUMS
#define A2_B1 SUMS ", {r4, r5}, {r8}, " SUMS
#define A2_B2 SUMS ", {r4, r5}, {r8, r9}, " SUMS

KERNEL(arithmetic)
{
    RUN("vabsdiff.u32.u32.u32.add r0, r1, r2, r3; vabsdiff4.u32.u32.u32.add r1, r4, r5, r6");
    RUN("dp2a.lo.s32.s32 r0, r1, r2, r3; fns.b32 r1, r4, r5, r6; bmsk.clamp.b32 r2, r7, %1");
    RUN("szext.wrap.s32 r0, r1, r2; prmt.b32.f4e r1, r4, r5, r6; bfind.shiftamt.s64 r2, d0");
    RUN("cvt.pack.sat.u8.s32.b32 r0, r1, r2, r3; cvt.sat.s8.s32 r1, r4; cvt.rni.f64.f64 d0, d1");
    RUN("add.cc.u64 d0, d0, d2; addc.u64 d1, d1, %2; mad.hi.cc.u32 r0, r1, r2, r3;"
        "madc.lo.u32 r1, r4, %1, r5");
    RUN("min.s64 d0, d0, %2; selp.b64 d1, d1, -5, p; tanh.approx.f16x2 r0, r1");
    RUN("match.all.sync.b64 r0|p, d0, r1; match.any.sync.b32 r1, r2, -1; activemask.b32 r2");
    RUN("mov.u64 d0, %%clock64; mov.u64 d1, %%globaltimer; mov.u32 r0, %%clock; pmevent 3");
    RUN("bar.red.popc.u32 r0, r1, r2, p; bar.arrive r3, r4; bar.sync 2, %1; nanosleep.u32 %1");
    RUN("alloca.u64 d0, d1, 16; st.local.u32 [d0], r1; cvta.local.u64 d0, d0");
    printf("%u", word);
#if HAS(80)
    RUN("redux.sync.min.s32 r0, r1, -1; cvt.rna.tf32.f32 r1, r2; fma.rn.relu.bf16x2 r2, r3, r4, "
        "r5");
#endif
#if HAS(90)
    RUN("elect.sync r0|p, r1; add.s16x2 r1, r2, r3; min.relu.s16x2 r2, r4, r5");
    RUN("cvt.rn.satfinite.e4m3x2.f16x2 h0, r1; cvt.rn.f16x2.e5m2x2 r0, h1");
#endif
#if HAS(100)
    RUN("fma.rn.f32x2 d0, d1, d2, %2; add.f32.f16 r0, h1, r2; fma.rn.f32.bf16 r1, h1, h2, r3");
    RUN("cvt.rn.satfinite.e2m1x2.f32 b, r1, r2; cvt.rn.f16x2.e2m1x2 r0, b;"
        "cvt.rn.satfinite.e3m2x2.f32 h0, r3, r4; cvt.rn.bf16x2.ue8m0x2 r1, h1");
#endif
#if __CUDA_ARCH__ == 1000 || __CUDA_ARCH__ == 1030
    RUN("cvt.rs.f16x2.f32 r0, r1, r2, r3; cvt.rs.satfinite.e4m3x4.f32 r1, {r4, r5, r6, r7}, r8;"
        "redux.sync.max.f32 r2, r9, -1");
#endif
}

KERNEL(memory)
{
    RUN("atom.cas.b16 h0, [d0], h1, h2; atom.shared.inc.u32 r0, [r1], r2;"
        "atom.global.add.noftz.f16x2 r1, [d1], r3; atom.add.f64 d0, [d2], d3");
    RUN("atom.shared.exch.b64 d0, [%1], d1; atom.shared.add.f64 d1, [r1], d2;"
        "red.global.max.s64 [%2], d3; atom.global.dec.u32 r0, [%2 + -8], r2");
    RUN("prefetch.global.L2 [d0 + 64]; prefetch.local.L1 [d1]; prefetchu.L1 [d2];"
        "prefetch.L2 [%2]; isspacep.local p, d3; ldu.global.u32 r0, [%2]");
    RUN("ld.const.u32 r0, [r1]; ld.const.v2.u32 {r1, r2}, [%1]; fence.sc.sys");
#if HAS(80)
    RUN("createpolicy.fractional.L2::evict_last.b64 d0, 0.5;"
        "ld.global.L2::cache_hint.u32 r0, [d1], d0; discard.global.L2 [d2], 128;"
        "applypriority.global.L2::evict_normal [d3], 128;"
        "createpolicy.range.global.L2::evict_first.b64 d1, [%2], %1, %1");
    RUN("cp.async.ca.shared.global [r0], [d0], 8, r1; cp.async.cg.shared.global [%1], [d1], 16, p;"
        "cp.async.mbarrier.arrive.shared.b64 [r2]; cp.async.wait_all");
    RUN("mbarrier.init.shared.b64 [r0], r1; mbarrier.arrive_drop.noComplete.shared.b64 d0, [r2], "
        "r3;"
        "mbarrier.test_wait.shared.b64 p, [r4], d1; mbarrier.inval.shared.b64 [r5]");
#endif
#if HAS(90)
    RUN("mov.b128 q, {d0, d1}; atom.global.cas.b128 q, [d2], q, q; atom.shared.exch.b128 q, [r1], "
        "q;"
        "mov.b128 {d0, d1}, q; atom.global.add.v2.f32 {r0, r1}, [d3], {r4, r5}");
    RUN("mbarrier.expect_tx.relaxed.cta.shared.b64 [r0], r1;"
        "mbarrier.complete_tx.relaxed.cta.shared.b64 [%1], r2;"
        "mbarrier.try_wait.parity.shared.b64 p, [r3], r4, r5; mapa.u64 d0, d1, r6");
    RUN("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.b32 [r0], {r2, r3}, [r1];"
        "red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u64"
        "[r4], d0, [r5]");
    RUN("multimem.ld_reduce.add.v2.f32 {r0, r1}, [d0]; multimem.ld_reduce.and.b64 d1, [%2];"
        "multimem.red.add.u32 [d2], r2; multimem.st.b32 [d3], r3");
    RUN("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
        "[r0], [d0], r1, [r2], d1; cp.async.bulk.global.shared::cta.bulk_group [d2], [r3], r4;"
        "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes"
        "[r5], [r6], r7, [r8]; cp.async.bulk.prefetch.L2.global [d3], r9;"
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%2], [r10], r11");
    RUN("cp.async.bulk.tensor.3d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
        "[r0], [d0, {r1, r2, r3}], [r4], {h1};"
        "cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group [d1, {r5, r6}], [r7];"
        "cp.async.bulk.prefetch.tensor.2d.L2.global [d2, {r8, r9}];"
        "fence.proxy.tensormap::generic.acquire.gpu [d3], 128; fence.proxy.alias;"
        "barrier.cluster.arrive; barrier.cluster.wait; griddepcontrol.wait");
#endif
#if HAS(100)
    RUN("ld.global.v8.b32 {r0, _, r1, _, _, r2, r3, _}, [d0];"
        "st.global.v8.b32 [d1], {_, r4, r5, _, r6, r7, _, r8}; st.bulk.weak.shared::cta [r9], d2, "
        "0");
    RUN("clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128"
        "[r0], [r1]; st.async.release.gpu.global.u32 [d0], r2");
#endif
#if TENSOR_MEMORY
    RUN("cp.async.bulk.tensor.2d.shared::cta.global.tile::gather4.mbarrier::complete_tx::bytes"
        "[r0], [d0, {r1, r2, r3, r4, r5}], [r6];"
        "cp.async.bulk.tensor.2d.global.shared::cta.tile::scatter4.bulk_group"
        "[d1, {r7, r8, r9, r10, r11}], [r12];"
        "cp.async.bulk.prefetch.tensor.2d.L2.global.tile::gather4 [d2, {r1, r3, r5, r7, r9}];"
        "cp.async.bulk.global.shared::cta.bulk_group.cp_mask [d3], [r13], r14, h1");
#endif
}

KERNEL(products)
{
    RUN("mma.sync.aligned.m8n8k32.row.col.s32.s4.u4.s32 {r0, r1}, {r4}, {r8}, {r0, r1};"
        "mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32.xor.popc {r2, r3}, {r5}, {r9}, {r2, r3}");
#if HAS(80)
    RUN("mma.sync.aligned.m16n8k4.row.col.f32.tf32.tf32.f32 " A2_B1 ";"
        "mma.sync.aligned.m16n8k64.row.col.s32.s4.s4.s32 " A4_B2 ";"
        "mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc " A4_B2);
#define SPARSE "mma.sp::ordered_metadata.sync.aligned."
    RUN(SPARSE "m16n8k16.row.col.f32.f16.f16.f32 " A2_B2 ", r12, 0;" SPARSE
               "m16n8k16.row.col.f32.tf32.tf32.f32 " A4_B4 ", r12, 1;" SPARSE
               "m16n8k64.row.col.s32.s8.u8.s32 " A4_B4 ", r12, 0");
#endif
#if HAS(89)
    RUN(SPARSE "m16n8k64.row.col.f32.e4m3.e5m2.f32 " A4_B4 ", r12, 0");
#endif
#if IS(90)
#define GROUP(text)                                                                                \
    RUN("wgmma.fence.sync.aligned; wgmma.mma_async" text "; wgmma.commit_group.sync.aligned;"      \
        "wgmma.wait_group.sync.aligned 0")
    GROUP(".sync.aligned.m64n8k256.s32.b1.b1.and.popc " SUMS ", d0, d1, p");
    GROUP(".sync.aligned.m64n8k256.s32.b1.b1.and.popc " SUMS ", {r4, r5, r6, r7}, d1, p");
    GROUP(".sync.aligned.m64n8k32.s32.u8.s8 " SUMS ", {r4, r5, r6, r7}, d1, p");
    GROUP(".sp.sync.aligned.m64n8k32.f32.f16.f16 " SUMS ", d0, d1, r12, 0, p, 1, 1, 0, 0");
    GROUP(".sp.sync.aligned.m64n8k64.s32.s8.s8 " SUMS ", {r4, r5, r6, r7}, d1, r12, 0, p");
    GROUP(".sp.sync.aligned.m64n8k64.f32.e4m3.e5m2 " SUMS ", d0, d1, r12, 0, p, 1, 1");
#endif
#if IS(120)
#define SCALES ", r13, {0, 1}, r14, {0, 2}"
    RUN("mma.sync.aligned.m16n8k64.row.col.kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0 " A4_B2
            SCALES ";" SPARSE "m16n8k64.row.col.kind::mxf8f6f4.block_scale.scale_vec::1X"
        ".f32.e3m2.e2m1.f32.ue8m0 " A4_B4 ", r12, 0" SCALES);
#endif
#if TENSOR_MEMORY
    RUN("tcgen05.mma.cta_group::1.kind::f16 [r0], d0, d1, r1, {r4, r5, r6, r7}, p;"
        "tcgen05.mma.sp.cta_group::1.kind::tf32 [r0], [r2], d1, [r3], r1, p;"
        "tcgen05.mma.ws.cta_group::1.kind::f16 [r0], d0, d1, r1, p, d2;"
        "tcgen05.shift.cta_group::1.down [r8]; tcgen05.cp.cta_group::1.128x256b [r9], d3;"
        "tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [r10];"
        "tcgen05.ld.sync.aligned.16x64b.x2.b32 {r0, r1}, [r11]; tcgen05.wait::ld.sync.aligned");
#endif
}
