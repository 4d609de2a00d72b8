// One machine's virtual schedule: a systolic array of DEPTH slots, in falling rank.
//
// An order is registered in its first cycle, acts in its second and is answered in its third.
// One may come on every cycle, except within WORK_CYCLES of a WORK; and POP needs the list at rest.
module swhen_list #(
    parameter int DEPTH = 10
) (
    input  logic                    clk,
    input  logic [7:0]              machine,  // This list's own.
    input  logic [8:0]              limit,    // The depth in use.
    input  swhen_list_pkg::order_t  order,
    output swhen_list_pkg::answer_t answer,
    output logic [16:0]             wait_for  // Ticks until the head's release; bit 16 if empty.
);
  import swhen_list_pkg::*;

  logic [3:0] step;
  entry_t newcomer;
  logic [23:0] hi_change;
  logic [31:0] lo_change;

  // Slots are 1 to DEPTH, and 0 is what the head sees before it. The tail sees the head after it,
  // which is empty to all but ROTATE.
  logic [DEPTH:1] found;
  logic ahead[DEPTH+1], valid[DEPTH+1];
  entry_t entry[DEPTH+1];
  logic [23:0] hi[DEPTH+1];
  logic [31:0] lo[DEPTH+1];

  assign {ahead[0], valid[0], entry[0], hi[0], lo[0]} = {1'b1, 1'b0, entry_t'(0), 24'd0, 32'd0};

  for (genvar k = 1; k <= DEPTH; k++) begin : g_slot
    localparam int NEXT = k % DEPTH + 1;
    logic linked;

    assign linked = k < DEPTH || step == ROTATE;

    swhen_slot #(.HEAD(k == 1)) slot (
        .clk, .step, .newcomer, .hi_change, .lo_change, .found_later((found >> k) != 0),
        .prev_ahead(ahead[k-1]), .prev_valid(valid[k-1]), .prev_entry(entry[k-1]),
        .prev_hi(hi[k-1]), .prev_lo(lo[k-1]),
        .next_valid(linked && valid[NEXT]), .next_entry(entry[NEXT]),
        .next_hi(hi[NEXT]), .next_lo(linked ? lo[NEXT] : '0),
        .found(found[k]), .ahead(ahead[k]), .valid(valid[k]), .entry(entry[k]),
        .hi(hi[k]), .lo(lo[k])
    );
  end

  // WORK reaches the slots two cycles late, with its ticks times the head's rank.
  logic [1:0] working;
  logic [23:0] weight_done;
  logic [15:0] ticks_done;
  logic [8:0] count;
  logic named, searched;

  always_ff @(posedge clk) begin
    working <= {working[0], order.step == WORK};
    weight_done <= 24'(newcomer.ticks) * entry[1].rank;
    ticks_done <= newcomer.ticks;

    newcomer <= order.entry;
    {hi_change, lo_change} <= {order.hi_change, order.lo_change};
    case (order.step)
      CLEAR, FIND, MARK_THROUGH, MARK_BEFORE: step <= order.step;
      REMOVE: step <= found != 0 ? REMOVE : NOTHING;
      RANK, INSERT, POP, ROTATE: step <= order.machine == machine ? order.step : NOTHING;
      default: step <= NOTHING;
    endcase
    if (order.step == POP) hi_change <= -hi[1];
    if (order.step == ROTATE) hi_change <= '0;
    if (working[1]) {step, hi_change, lo_change} <= {WORK, -24'(ticks_done), -32'(weight_done)};

    if (step == INSERT) count <= count + 1'b1;
    if (step == REMOVE || step == POP) count <= count - 1'b1;
    if (step == CLEAR) count <= '0;
    named <= step == RANK || step == POP || step == ROTATE;
    searched <= step == FIND || step == MARK_THROUGH || step == MARK_BEFORE;
    wait_for <= {!valid[1], entry[1].due - entry[1].work};
  end

  always_ff @(posedge clk)
    if (named || (searched && found != 0)) begin : tell
      logic [55:0] sums;

      // The marks end either at the tail or before exactly one slot.
      sums = {56{ahead[DEPTH]}} & {hi[DEPTH], 32'd0};
      for (int k = 1; k <= DEPTH; k++) sums |= {56{ahead[k-1] && !ahead[k]}} & {hi[k-1], lo[k]};
      answer <= {
        searched, count < limit, sums,
        valid[DEPTH], entry[DEPTH].job, entry[DEPTH].weight, entry[DEPTH].work, entry[DEPTH].ticks
      };
    end else answer <= '0;
endmodule
