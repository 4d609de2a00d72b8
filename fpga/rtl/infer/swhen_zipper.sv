// The Zipper: ticks = clamp(((base + sum) * scale) >> 32, 1, 65535). It takes one sum a cycle.
module swhen_zipper (
    input  logic        clk,
    input  logic        rst,
    input  logic [39:0] base,

    input  logic        in_valid,
    input  logic [38:0] sum,
    input  logic [31:0] scale,
    input  logic        in_allowed,

    output logic        out_valid,
    output logic [15:0] ticks,
    output logic        out_allowed
);
  logic [40:0] total;
  logic [39:0] positive;
  logic [31:0] scale1, scale2;
  // Products of 20 by 16 bits, which fit one DSP each.
  logic [35:0] low_low, low_high, high_low, high_high;
  logic [51:0] low, high;
  logic [39:0] whole;
  logic [31:0] unused_fraction;

  always_ff @(posedge clk) begin
    total <= 41'($signed(base)) + 41'($signed(sum));
    scale1 <= scale;

    positive <= total[40] ? '0 : total[39:0];
    scale2 <= scale1;

    low_low <= positive[19:0] * scale2[15:0];
    low_high <= positive[19:0] * scale2[31:16];
    high_low <= positive[39:20] * scale2[15:0];
    high_high <= positive[39:20] * scale2[31:16];

    low <= {low_high, 16'b0} + 52'(low_low);
    high <= {high_high, 16'b0} + 52'(high_low);

    {whole, unused_fraction} <= {high, 20'b0} + 72'(low);

    ticks <= whole[39:16] != 0 ? '1 : whole[15:0] | 16'(whole[15:0] == 0);
  end

  swhen_delay #(.WIDTH(2), .CYCLES(6)) alongside (
      .clk, .rst, .in({in_valid, in_allowed}), .out({out_valid, out_allowed})
  );
endmodule
