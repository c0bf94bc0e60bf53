/* What the verifier reads from its environment, so that one build serves many searches.
 *
 * START picks one of a model's first states, and OPERATIONS and MOVES bound what applications do.
 * BREAK breaks one rule, to show that a search would notice.
 *
 * At a home that stays:
 *   RUN_SWEPT            runs a request whose slot has been swept
 *   FAIL_OWN_KILL        a revoke fails the kill of its own subject
 *   ANSWER_NEEDS_CREDIT  a core answers a revoke only while it has a credit
 *   ACCEPT_DEAD          a copy that returns to its owner revives a tombstone
 *
 * At the old home of a move:
 *   NO_ROUND             hands the pages over at once
 *   LATE_MARK            sets the mark after sending the questions
 *   KEEP_MARK            leaves the mark when the move fails
 *   ONE_ROUND            hands the pages over although a holder's request waits
 *   MISS_STRADDLER       overlooks a capability that a core holds across an edge
 *   MISS_SENT_STRADDLER  overlooks one that waits in the queue
 *   FORGET_HOLDERS       leaves the listed cores out of its reply
 *   FORGET_OLD_HOME      leaves itself out
 *   STALE_SCAN           accepts a scan of pages that have left
 *   STALE_RETYPE         likewise a retype from a root
 *   STALE_MOVE           likewise a move
 *   KEEP_WAITING         runs such requests if they arrived during the move
 *   ALWAYS_REFUSE        refuses them even when the move fails
 *
 * At the new home:
 *   NO_PLACEHOLDER       runs requests before it has the holders
 *   NEVER_WIDEN          asks for the same pages again when a capability straddles them
 *
 * At any core:
 *   IGNORE_MARK          sends a holder's request although its pages are marked
 *   EARLY_GIVE_AWAY      empties the slot, then waits for the move, then sends
 *   DROP_KILL            does not take a postponed kill again
 *   OVERTAKE_KILL        takes other calls while a kill is postponed
 *   HIDE_KILL            tells a retype nothing of a postponed kill
 *   DROP_SCAN            does not repeat a scan that was refused */
hidden byte first_state, most_operations, most_moves;

c_code {
    static int setting(const char *name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }

    static int is_broken(const char *rule)
    {
        static const char *broken;
        if (!broken)
            broken = getenv("BREAK") ? getenv("BREAK") : "";
        return broken[0] == rule[0] && strcmp(broken, rule) == 0;
    }
}

inline read_settings() {
    c_code {
        first_state = setting("START", 0);
        most_operations = setting("OPERATIONS", 2);
        most_moves = setting("MOVES", 1);
    }
}

/* Spin takes a plain call for a side effect. */
#define BREAKS(rule) (c_expr { (is_broken)(#rule) })
