/* The collector includes this header, and uses nothing from it. */
