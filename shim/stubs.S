/*
 * The exported functions. Each is a stub that runs
 *
 *     route_finish(route_begin(index)(arguments...), index)
 *
 * without knowing its arguments, which C cannot express. A plain jump would be shorter, but the
 * shim must see every result: after a trap, any call may be the one that fails, and the program may
 * abort straight away.
 */
#include <cet.h>

#include "shim/routes.h"

/* The driver's longest argument lists put 9 words on the stack. */
#define STACK_ARGUMENT_BYTES 128

    .text
    .type call_route, @function
call_route:
    .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp

    push %r11
    push %rdi
    push %rsi
    push %rdx
    push %rcx
    push %r8
    push %r9
    push %rax /* keeps the stack aligned */
    sub $STACK_ARGUMENT_BYTES, %rsp
    movups %xmm0, (%rsp) /* no call has more than two floating-point arguments */
    movups %xmm1, 16(%rsp)
    mov %r11d, %edi
    call route_begin
    mov %rax, %r11
    movups (%rsp), %xmm0
    movups 16(%rsp), %xmm1
    mov -16(%rbp), %rdi
    mov -24(%rbp), %rsi
    mov -32(%rbp), %rdx
    mov -40(%rbp), %rcx
    mov -48(%rbp), %r8
    mov -56(%rbp), %r9

    .set .Loffset, 0
    .rept STACK_ARGUMENT_BYTES / 8
    mov 16 + .Loffset(%rbp), %rax
    mov %rax, .Loffset(%rsp)
    .set .Loffset, .Loffset + 8
    .endr
    call *%r11

    mov %rax, %rdi
    mov -8(%rbp), %esi
    leave
    .cfi_def_cfa %rsp, 8
    jmp route_finish
    .cfi_endproc
    .size call_route, . - call_route

    .macro stub name
    .balign ROUTE_STUB_BYTES
    .globl \name
    .type \name, @function
\name:
    _CET_ENDBR
    mov $.Lindex, %r11d
    jmp call_route
    .size \name, . - \name
    .set .Lindex, .Lindex + 1
    .endm

    .set .Lindex, 0
    .balign ROUTE_STUB_BYTES
    .globl route_stubs
    .hidden route_stubs
route_stubs:
    .cfi_startproc
#define EXPORT(name) stub name
#include "shim/exports.def"
    .cfi_endproc

    .section .note.GNU-stack, "", @progbits
