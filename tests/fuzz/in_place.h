/*
 * A mutator for inputs that are full of offsets. Most of libFuzzer's own changes insert or remove
 * bytes, after which an ELF file fails its first check. This one mostly changes a few in place.
 */
#ifndef WARPGUARD_TESTS_FUZZ_IN_PLACE_H
#define WARPGUARD_TESTS_FUZZ_IN_PLACE_H

#include <stddef.h>
#include <stdint.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
__attribute__((visibility("default"))) size_t
LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    const size_t window = 8;

    if (size <= window || seed % 8 == 0)
        return LLVMFuzzerMutate(data, size, max_size);
    (void)LLVMFuzzerMutate(data + seed / 8 % (size - window + 1), window, window);
    return size;
}

#endif
