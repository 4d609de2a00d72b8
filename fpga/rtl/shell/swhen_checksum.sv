// Adds up both halves of every word since `clear`. A word shows in the sum two cycles later.
module swhen_checksum (
    input  logic        clk,
    input  logic        clear,
    input  logic        valid,
    input  logic [63:0] word,
    output logic [31:0] sum
);
  logic [31:0] halves;

  always_ff @(posedge clk) begin
    halves <= valid ? word[63:32] + word[31:0] : '0;
    sum <= clear ? '0 : sum + halves;
  end
endmodule
