// A pipelined tree that adds COUNT signed numbers in log2(COUNT) cycles.
module swhen_adder #(
    parameter int COUNT = 16,  // A power of two.
    parameter int WIDTH = 32
) (
    input  logic                           clk,
    input  logic [WIDTH-1:0]               terms[COUNT],
    output logic [WIDTH+$clog2(COUNT)-1:0] sum
);
  localparam int WIDE = WIDTH + $clog2(COUNT);

  // A heap: node i is the sum of nodes 2i and 2i + 1, and the terms follow the nodes.
  for (genvar i = 2 * COUNT - 1; i > 0; i--) begin : g_node
    logic [WIDE-1:0] total;
    if (i >= COUNT) begin : g_term
      assign total = WIDE'($signed(terms[i-COUNT]));
    end else begin : g_sum
      always_ff @(posedge clk) total <= g_node[2*i].total + g_node[2*i+1].total;
    end
  end

  assign sum = g_node[1].total;
endmodule
