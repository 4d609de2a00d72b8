// Prices a job on one machine a cycle, and keeps the cheapest. The earliest wins a tie.
//
//   cost = (W << 16) * (e + hi_ahead) + e * lo_behind
module swhen_auction #(
    parameter int ANSWER_DELAY = 6  // Cycles from an offer to its list's answer.
) (
    input  logic        clk,
    input  logic        clear,
    input  logic [16:0] alpha,
    input  logic [7:0]  weight,

    input  logic        offered,
    input  logic [7:0]  machine,
    input  logic [15:0] ticks,
    input  logic [23:0] rank,

    input  logic        has_room,
    input  logic [23:0] hi_ahead,
    input  logic [31:0] lo_behind,

    // AUCTION_CYCLES after the answer. Until there is a winner, its cost and machine are 0.
    output logic        won,
    output logic [48:0] best_cost,
    output logic [7:0]  best_machine,
    output logic [15:0] best_ticks,
    output logic [23:0] best_rank,
    output logic [15:0] best_due
);
  // The digit on a name is the cycles since the answer.
  logic offered0;
  logic [4:1] bidding;
  logic [15:0] ticks0, ticks1, ticks4, due3, due4, unused_fraction;
  logic [23:0] finish1, rank4;
  logic [31:0] behind1, own2, high2, low2, low3, share2;
  logic [32:0] whole3;
  logic [48:0] cost4;
  logic [7:0] machine4;

  swhen_delay #(.WIDTH(17), .CYCLES(ANSWER_DELAY)) to_answer (
      .clk, .rst(1'b0), .in({offered, ticks}), .out({offered0, ticks0})
  );

  swhen_delay #(.WIDTH(48), .CYCLES(ANSWER_DELAY + 4)) to_cost (
      .clk, .rst(1'b0), .in({machine, ticks, rank}), .out({machine4, ticks4, rank4})
  );

  always_ff @(posedge clk) begin
    bidding <= {bidding[3:1], offered0 && has_room};

    finish1 <= hi_ahead + 24'(ticks0);
    behind1 <= lo_behind;
    ticks1 <= ticks0;

    // Each product fits one DSP.
    own2 <= weight * finish1;
    high2 <= ticks1 * behind1[31:16];
    low2 <= ticks1 * behind1[15:0];
    share2 <= ticks1 * alpha;

    whole3 <= 33'(own2) + 33'(high2);
    low3 <= low2;
    {due3, unused_fraction} <= share2 + 32'hFFFF;

    cost4 <= {whole3, 16'b0} + 49'(low3);
    due4 <= due3 | 16'(due3 == 0);

    if (bidding[4] && (!won || cost4 < best_cost)) begin
      {won, best_cost, best_machine} <= {1'b1, cost4, machine4};
      {best_ticks, best_rank, best_due} <= {ticks4, rank4, due4};
    end
    if (clear) {won, best_cost, best_machine} <= '0;
  end
endmodule
