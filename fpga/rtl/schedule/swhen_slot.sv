// One cell of a systolic list. It takes its next state from itself or from a neighbour.
module swhen_slot #(
    parameter bit HEAD = 0
) (
    input  logic                   clk,
    input  logic [3:0]             step,
    input  swhen_list_pkg::entry_t newcomer,
    input  logic [23:0]            hi_change,
    input  logic [31:0]            lo_change,
    input  logic                   found_later,

    // The neighbour towards the head.
    input  logic                   prev_ahead,
    input  logic                   prev_valid,
    input  swhen_list_pkg::entry_t prev_entry,
    input  logic [23:0]            prev_hi,
    input  logic [31:0]            prev_lo,

    // The neighbour towards the tail.
    input  logic                   next_valid,
    input  swhen_list_pkg::entry_t next_entry,
    input  logic [23:0]            next_hi,
    input  logic [31:0]            next_lo,

    output logic                   found,
    output logic                   ahead,
    output logic                   valid,
    output swhen_list_pkg::entry_t entry,
    output logic [23:0]            hi,
    output logic [31:0]            lo
);
  import swhen_list_pkg::*;

  always_ff @(posedge clk)
    if (step != NOTHING) begin : act
      logic inserting, working, from_prev, from_next;

      inserting = step == INSERT;
      working = step == WORK;
      from_prev = inserting && !ahead;
      from_next = step == POP || step == ROTATE || (step == REMOVE && !ahead);

      if (step == FIND) found <= valid && entry.job == newcomer.job;
      if (step == RANK) ahead <= valid && entry.rank >= newcomer.rank;
      if (step == MARK_THROUGH) ahead <= found_later || found;
      if (step == MARK_BEFORE) ahead <= found_later;

      if (from_prev) {valid, entry} <= prev_ahead ? {1'b1, newcomer} : {prev_valid, prev_entry};
      if (from_next) {valid, entry} <= {next_valid, next_entry};
      if (HEAD && working) entry.work <= entry.work - hi_change[15:0];

      if (from_prev || from_next || working)
        hi <= (inserting ? prev_hi : working ? hi : next_hi) + hi_change;

      if (from_next) lo <= next_lo;
      else if (inserting && !prev_ahead) lo <= prev_lo;
      else if (inserting || step == REMOVE || (HEAD && working && valid)) lo <= lo + lo_change;

      if (step == CLEAR) {valid, lo} <= '0;
    end
endmodule
