"""Names that generated C cannot use, because the language or a system header has them."""

import re

_KEYWORDS = """
    asm auto bool break case char const continue default do double else enum extern false float for
    goto if inline int long register restrict return short signed sizeof static struct switch true
    typedef typeof union unsigned void volatile while
"""

_MACROS = """
    BARRELFISH BUFSIZ BYTE_ORDER CHAR_BIT EOF HZ NULL errno fd_set static_assert stderr stdin stdout
"""

_RESERVED_MEMBERS = frozenset((_KEYWORDS + _MACROS).split())

# The implementation's names, errno values, limits, and the families of the system's own macros.
_RESERVED_PATTERN = re.compile(
    r"_[A-Z_].*|E(PERM|NOENT|IO|AGAIN|NOMEM|ACCES|BUSY|EXIST|INVAL|RANGE)|[A-Z0-9_]+_(MAX|MIN)"
    r"|(NULL|NOP|MAX|LMP|IDC|EXIT|SEEK|VREGION|PTABLE|CAPRIGHTS|FLOUNDER)_[A-Z0-9_]+"
    r"|(BASE|LARGE|HUGE)_PAGE_[A-Z]+|BLOCKING_CONT|CACHE_LINE_SIZE|DISP_NAME_LEN"
    r"|(BARRELFISH|CAPREF|L2_CNODE|OBJSIZE|OBJTYPES|SYNTHETIC|THREAD|UMP|X86_64)_[A-Z0-9_]+"
    r"|(PRI|SCN)[diouxX][A-Z0-9]+|(BIG|LITTLE)_ENDIAN"
)

_GLOBALS = """
    cap_argcn cap_copy cap_delete cap_destroy cap_dispatcher cap_mint cap_retype cap_revoke cap_root
    debug_printf disp_name err_code err_no err_pop err_push event_dispatch frame_alloc frame_create
    frame_identify idc_control_t lmp_chan_accept
    ram_alloc ram_available slot_alloc slot_free spawn_flags_t
    spawn_kill spawn_program spawn_span spawn_wait sys_print terminal_write thread_create
    thread_detach thread_exit thread_func_t thread_id thread_join thread_self thread_yield
    vregion_flags_t vregion_map vspace_unmap waitset_destroy waitset_init
"""

_RESERVED_GLOBALS = frozenset(_GLOBALS.split())


def is_reserved_member(name: str) -> bool:
    """Return whether a structure cannot have a member of this name."""
    return name in _RESERVED_MEMBERS or _RESERVED_PATTERN.fullmatch(name) is not None


def is_reserved_global(name: str) -> bool:
    """Return whether a type, constant or function cannot have this name."""
    return name in _RESERVED_GLOBALS or name.startswith("flounder_") or is_reserved_member(name)
