// What the scheduler tells its lists, and what they answer. docs/scheduler.md has the arithmetic.
//
// Slot k memoises two sums, so that a cost needs only the slots on either side of the newcomer:
//   hi = the sum of (e - n) over slots 0 to k
//   lo = the sum of ((W << 16) - n * T) over slots k and later, which is 0 in an empty slot
package swhen_list_pkg;

  typedef struct packed {
    logic [31:0] job;
    logic [7:0]  weight;  // W
    logic [15:0] ticks;   // e
    logic [23:0] rank;    // T
    logic [15:0] due;     // The work at which it is released.
    logic [15:0] work;    // n
  } entry_t;

  // Some steps mark a list's first slots as "ahead", and the answer gives the sums at that mark.
  typedef enum logic [3:0] {
    NOTHING,
    // For every list.
    CLEAR,
    WORK,          // Gives the head `entry.ticks` of work, which must not take it past its due.
    FIND,          // Looks for `entry.job`.
    // For the list in which it was found.
    MARK_THROUGH,  // Marks it and those before it.
    MARK_BEFORE,   // Marks those before it.
    REMOVE,        // Drops the first unmarked slot.
    // For the list of `machine`.
    RANK,          // Marks those that rank ahead of `entry`.
    INSERT,        // Puts `entry` after the marked slots.
    POP,           // Drops the head.
    ROTATE         // Moves the head to the last slot. DEPTH of these change nothing.
  } step_e;

  typedef struct packed {
    logic [3:0]  step;
    logic [7:0]  machine;
    entry_t      entry;
    logic [23:0] hi_change;  // By INSERT and REMOVE, behind the mark.
    logic [31:0] lo_change;  // By INSERT and REMOVE, ahead of the mark.
  } order_t;

  // All 0 unless the list was named, or holds the job that is looked for.
  typedef struct packed {
    logic        found;
    logic        has_room;
    logic [23:0] hi_ahead;
    logic [31:0] lo_behind;
    // The head that POP or ROTATE moved. After ROTATE, `listed` tells whether there was one.
    logic        listed;
    logic [31:0] job;
    logic [39:0] slot;       // Weight, work and time, as in a SLOT reply.
  } answer_t;

  localparam int ANSWER_CYCLES = 3;  // From an order to a list's answer.
  localparam int WORK_CYCLES = 4;  // From WORK to the lists' new state. Other steps take 2.
  localparam int AUCTION_CYCLES = 5;  // From an answer to the cheapest machine so far.

endpackage
