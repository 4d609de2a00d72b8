// Walks all trees in step, once for each machine of each job, and adds up the leaves.
//
// Every walk takes `splits` + 1 steps, so sums leave in order, one in that many cycles on average.
// Nothing here stalls. The model's settings may change only while no job is in flight.
module swhen_forest #(
    parameter int MACHINES = 6
) (
    input  logic        clk,
    input  logic        rst,

    input  logic        bank,
    input  logic [5:0]  splits,
    input  logic [7:0]  last_machine,

    // At most one write in a cycle.
    input  logic        write_node,      // Of `tree`, in the spare bank.
    input  logic        write_features,  // Of the job that is being filled.
    input  logic        write_code,      // Of a machine.
    input  logic [6:0]  tree,
    input  logic [7:0]  address,
    input  logic [63:0] data,
    input  logic        filled,          // With a job's last write or after it. Starts its walks.

    output logic        sum_valid,
    output logic [38:0] sum
);
  import swhen_forest_pkg::*;

  localparam int GROVES = TREES / GROVE;
  localparam int MACHINE_BITS = MACHINES > 1 ? $clog2(MACHINES) : 1;

  typedef struct packed {
    logic                    valid;
    logic [1:0]              buffer;
    logic [MACHINE_BITS-1:0] machine;
    logic [5:0]              steps;    // Still to come after this one.
  } walk_t;

  // The walks in the four stages of every tree, a cycle before the groves pass them on.
  walk_t walk0, walk1, walk2, walk3;
  // Counts of jobs, whose low bits name a buffer.
  logic [2:0] filling, starting;
  logic [7:0] machine;
  logic [31:0] codes[2**MACHINE_BITS];
  logic [31:0] code;
  logic restart, waiting;

  assign restart = !walk3.valid || walk3.steps == 0;
  assign waiting = starting != filling;

  always_ff @(posedge clk) begin
    if (write_code) codes[address[MACHINE_BITS-1:0]] <= data[31:0];
    code <= codes[walk1.machine];
  end

  always_ff @(posedge clk) begin
    {walk1, walk2, walk3} <= {walk0, walk1, walk2};
    if (restart) walk0 <= {waiting, starting[1:0], machine[MACHINE_BITS-1:0], splits};
    else walk0 <= {1'b1, walk3.buffer, walk3.machine, walk3.steps - 1'b1};

    if (restart && waiting) begin
      machine <= machine == last_machine ? '0 : machine + 1'b1;
      if (machine == last_machine) starting <= starting + 1'b1;
    end
    if (filled) filling <= filling + 1'b1;
    if (rst) {walk0, walk1, walk2, walk3, filling, starting, machine} <= '0;
  end

  broadcast_t broadcast;
  logic [35:0] sums[GROVES];

  assign broadcast = {
    bank, address[5:0], data, write_features, filling[1:0], walk1.buffer, code, restart
  };

  for (genvar i = 0; i < GROVES; i++) begin : g_grove
    swhen_grove grove (
        .clk, .broadcast, .write_node(write_node && tree[6:4] == i), .tree(tree[3:0]), .sum(sums[i])
    );
  end

  swhen_adder #(.COUNT(GROVES), .WIDTH(36)) adder (.clk, .terms(sums), .sum);

  swhen_delay #(.CYCLES(1 + $clog2(TREES))) at_leaves (
      .clk, .rst, .in(walk1.valid && walk1.steps == 0), .out(sum_valid)
  );

  logic unused;
  assign unused = ^address[7:6];
endmodule
