// Repeats its input CYCLES cycles later.
module swhen_delay #(
    parameter int WIDTH  = 1,
    parameter int CYCLES = 2   // At least 2.
) (
    input  logic             clk,
    input  logic             rst,
    input  logic [WIDTH-1:0] in,
    output logic [WIDTH-1:0] out
);
  logic [(CYCLES-1)*WIDTH-1:0] line;

  always_ff @(posedge clk) {out, line} <= rst ? '0 : {line, in};
endmodule
