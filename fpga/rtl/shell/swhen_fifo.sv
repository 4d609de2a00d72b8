// A queue of DEPTH words and an output register. No path leads from one side to the other.
module swhen_fifo #(
    parameter int WIDTH = 64,
    parameter int DEPTH = 32   // A power of two, at least 2.
) (
    input  logic             clk,
    input  logic             rst,
    input  logic             in_valid,
    output logic             in_ready,
    input  logic [WIDTH-1:0] in_data,
    output logic             out_valid,  // Two cycles after a word enters an empty queue.
    input  logic             out_ready,
    output logic [WIDTH-1:0] out_data
);
  localparam int BITS = $clog2(DEPTH);

  logic [WIDTH-1:0] memory[DEPTH];
  logic [BITS-1:0] head, tail;
  logic [BITS:0] stored;
  logic push, pull;

  assign in_ready = !stored[BITS];
  assign push = in_valid && in_ready;
  assign pull = stored != 0 && (!out_valid || out_ready);

  always_ff @(posedge clk) begin
    if (push) memory[tail] <= in_data;
    if (pull) out_data <= memory[head];
  end

  always_ff @(posedge clk) begin
    if (push) tail <= tail + 1'b1;
    if (pull) head <= head + 1'b1;
    if (push != pull) stored <= push ? stored + 1'b1 : stored - 1'b1;
    out_valid <= pull || (out_valid && !out_ready);
    if (rst) {head, tail, stored, out_valid} <= '0;
  end
endmodule
