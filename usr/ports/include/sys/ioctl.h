/* SQLite includes this header, and uses nothing from it on this system. */
