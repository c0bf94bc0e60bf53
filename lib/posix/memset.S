/* memset, built like memcpy.S and for the same reason. */

#define STRING_BYTES 512

    .text
    .weak memset
    .type memset, @function
memset:
    .cfi_startproc
    movzbl %sil, %esi
    movabs $0x0101010101010101, %rax
    imul %rax, %rsi
    mov %rdi, %rax
    cmp $16, %rdx
    jb .Lbelow_16
    movq %rsi, %xmm0
    punpcklqdq %xmm0, %xmm0
    movups %xmm0, -16(%rdi, %rdx)
    cmp $STRING_BYTES, %rdx
    jae .Lstring
    movups %xmm0, (%rdi)
    cmp $32, %edx
    jbe .Ldone
    lea -32(%rdi, %rdx), %rcx
    movups %xmm0, (%rcx)
1:  movups %xmm0, (%rdi)
    movups %xmm0, 16(%rdi)
    add $32, %rdi
    cmp %rcx, %rdi
    jb 1b
.Ldone:
    ret

.Lstring:
    xchg %rax, %rsi
    mov %rdx, %rcx
    shr $3, %rcx
    rep stosq
    mov %rsi, %rax
    ret

.Lbelow_16:
    cmp $4, %edx
    jb .Lbelow_4
    cmp $8, %edx
    jb .Lbelow_8
    mov %rsi, (%rdi)
    mov %rsi, -8(%rdi, %rdx)
    ret
.Lbelow_8:
    mov %esi, (%rdi)
    mov %esi, -4(%rdi, %rdx)
    ret
.Lbelow_4:
    sub $1, %edx
    jb .Ldone
    mov %sil, (%rdi)
    jz .Ldone
    mov %si, -1(%rdi, %rdx)
    ret
    .cfi_endproc
    .size memset, . - memset
