// Sixteen trees behind one register, which keeps the broadcast's wires short.
module swhen_grove (
    input  logic                         clk,
    input  swhen_forest_pkg::broadcast_t broadcast,
    input  logic                         write_node,
    input  logic [3:0]                   tree,        // The one to write to.
    output logic [35:0]                  sum          // Of the nodes in stage 1, five cycles later.
);
  import swhen_forest_pkg::*;

  broadcast_t relayed;
  logic [GROVE-1:0] writes;
  logic [31:0] values[GROVE];

  always_ff @(posedge clk) begin
    relayed <= broadcast;
    writes  <= GROVE'(write_node) << tree;
  end

  for (genvar i = 0; i < GROVE; i++) begin : g_tree
    swhen_tree engine (.clk, .broadcast(relayed), .write_node(writes[i]), .value(values[i]));
  end

  swhen_adder #(.COUNT(GROVE), .WIDTH(32)) adder (.clk, .terms(values), .sum);
endmodule
