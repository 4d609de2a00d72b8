// Passes commands on, each word with the rank that it would have as a time of a SUBMIT:
// (W << 16) / e, where W is from the last header. It divides ahead, while the lists are busy.
module swhen_ranker (
    input  logic        clk,
    input  logic        rst,

    input  logic        in_valid,
    output logic        in_ready,
    input  logic [63:0] in_word,
    input  logic        in_last,

    output logic        out_valid,
    input  logic        out_ready,
    output logic [63:0] out_word,
    output logic        out_last,
    output logic [23:0] out_rank
);
  localparam int BITS = 24;
  localparam int WORDS = 64;

  logic taken, at_header, divided;
  logic [7:0] weight;
  logic [1:0] unused_flags;

  assign taken = in_valid && in_ready;

  always_ff @(posedge clk) begin
    if (taken) at_header <= in_last;
    if (at_header) weight <= in_word[15:8];
    if (rst) at_header <= 1'b1;
  end

  // Long division, a bit a stage. The dividend shifts out of `bits` as the quotient shifts in.
  for (genvar i = 0; i <= BITS; i++) begin : g_stage
    logic [15:0] divisor, remainder;
    logic [BITS-1:0] bits;

    if (i == 0) begin : g_start
      assign {divisor, remainder, bits} = {in_word[15:0], 16'd0, weight, 16'd0};
    end else begin : g_step
      logic [16:0] partial, rest;

      assign partial = {g_stage[i-1].remainder, g_stage[i-1].bits[BITS-1]};
      assign rest = partial - 17'(g_stage[i-1].divisor);

      always_ff @(posedge clk) begin
        divisor <= g_stage[i-1].divisor;
        remainder <= rest[16] ? partial[15:0] : rest[15:0];
        bits <= {g_stage[i-1].bits[BITS-2:0], !rest[16]};
      end
    end
  end

  swhen_delay #(.CYCLES(BITS)) dividing (.clk, .rst, .in(taken), .out(divided));

  // A word waits here from before its division, so there is always room for its rank.
  swhen_fifo #(.WIDTH(65), .DEPTH(WORDS)) words (
      .clk, .rst, .in_valid, .in_ready, .in_data({in_last, in_word}),
      .out_valid(unused_flags[0]), .out_ready(out_ready && out_valid),
      .out_data({out_last, out_word})
  );

  swhen_fifo #(.WIDTH(BITS), .DEPTH(WORDS)) ranks (
      .clk, .rst, .in_valid(divided), .in_ready(unused_flags[1]), .in_data(g_stage[BITS].bits),
      .out_valid, .out_ready, .out_data(out_rank)
  );

  logic unused;
  assign unused = ^{g_stage[BITS].divisor, g_stage[BITS].remainder};
endmodule
