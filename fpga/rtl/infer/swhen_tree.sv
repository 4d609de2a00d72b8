// One tree engine. A step of a walk takes four stages, so four walks go round at once.
//
//   stage 0  reads the node      stage 2  picks the feature or the code
//   stage 1  reads its feature   stage 3  compares, and goes left, right, or back to the root
module swhen_tree (
    input  logic                         clk,
    input  swhen_forest_pkg::broadcast_t broadcast,
    input  logic                         write_node,
    output logic [31:0]                  value        // Of the node in stage 1.
);
  import swhen_forest_pkg::*;

  (* ram_style = "distributed" *) logic [$bits(node_t)-1:0] nodes[2*NODES];
  (* ram_style = "block" *) logic [63:0] pairs[JOBS*FEATURES/2];

  logic [5:0] index;
  node_t node1, node2;
  logic [63:0] pair;
  logic signed [31:0] operand, threshold;
  logic [5:0] left, right;

  assign value = node1.value;

  always_ff @(posedge clk) begin
    if (write_node)
      nodes[{!broadcast.bank, broadcast.address}] <= broadcast.data[$bits(node_t)-1:0];
    if (broadcast.write_features)
      pairs[{broadcast.write_buffer, broadcast.address}] <= broadcast.data;

    node1 <= nodes[{broadcast.bank, index}];

    pair <= pairs[{broadcast.read_buffer, node1.feature[6:1]}];
    node2 <= node1;

    operand <= node2.on_code ? broadcast.code : node2.feature[0] ? pair[63:32] : pair[31:0];
    {threshold, left, right} <= {node2.value, node2.left, node2.right};

    index <= broadcast.restart ? '0 : operand < threshold ? left : right;
  end

  logic unused;
  assign unused = ^node2.feature[6:1];
endmodule
