// Every machine's list, and a pipelined tree that gathers what they say.
//
// Each level of the tree adds a cycle to both outputs.
module swhen_lists #(
    parameter int MACHINES = 6,
    parameter int DEPTH = 10,
    parameter int LEVELS = 3  // 2 ** LEVELS is at least MACHINES.
) (
    input  logic                    clk,
    input  logic [8:0]              limit,
    input  swhen_list_pkg::order_t  order,
    output swhen_list_pkg::answer_t answer,
    // The next release: its ticks from now, with bit 16 set if there is none, and its machine.
    output logic [16:0]             soonest_wait,
    output logic [7:0]              soonest_machine
);
  import swhen_list_pkg::*;

  localparam int LEAVES = 2 ** LEVELS;

  // A heap: node i joins nodes 2i and 2i + 1, and the lists follow the nodes.
  for (genvar i = 2 * LEAVES - 1; i > 0; i--) begin : g_node
    logic [$bits(answer_t)-1:0] said;
    logic [16:0] wait_for;
    logic [7:0] machine;

    if (i >= LEAVES + MACHINES) begin : g_none
      assign {said, wait_for, machine} = {$bits(answer_t)'(0), 17'h1FFFF, 8'd0};
    end else if (i >= LEAVES) begin : g_list
      assign machine = 8'(i - LEAVES);
      swhen_list #(.DEPTH(DEPTH)) list (.clk, .machine, .limit, .order, .answer(said), .wait_for);
    end else begin : g_join
      always_ff @(posedge clk) begin
        said <= g_node[2*i].said | g_node[2*i+1].said;
        if (g_node[2*i].wait_for <= g_node[2*i+1].wait_for)
          {wait_for, machine} <= {g_node[2*i].wait_for, g_node[2*i].machine};
        else {wait_for, machine} <= {g_node[2*i+1].wait_for, g_node[2*i+1].machine};
      end
    end
  end

  assign answer = g_node[1].said;
  assign soonest_wait = g_node[1].wait_for;
  assign soonest_machine = g_node[1].machine;
endmodule
