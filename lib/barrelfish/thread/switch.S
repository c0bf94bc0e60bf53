/* Switches between threads. Only what the ABI preserves across a call is saved. */
#include "thread.h"

    .text
    .globl libos_switch, libos_switch_for_ever

libos_switch:
    push %rbx
    push %rbp
    push %r12
    push %r13
    push %r14
    push %r15
    push %rax
    stmxcsr (%rsp)
    fnstcw 4(%rsp)
    mov %rsp, %fs:THREAD_SAVED_RSP
resume:
    wrfsbase %rdi
    mov THREAD_SAVED_RSP(%rdi), %rsp
    ldmxcsr (%rsp)
    fldcw 4(%rsp)
    pop %rax
    pop %r15
    pop %r14
    pop %r13
    pop %r12
    pop %rbp
    pop %rbx
    ret

/* Once the reference is dropped another core may free the stack, so it is not used again. */
libos_switch_for_ever:
    mov %fs:0, %rax
    lock decl THREAD_REFERENCES(%rax)
    jnz resume
    mov (%rsi), %rdx
    mov %rdx, THREAD_NEXT(%rax)
    mov %rax, (%rsi)
    jmp resume
