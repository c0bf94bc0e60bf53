/* Empty: programs include it, but a monitor has no interface of this kind. */
