// The inference kernel: a job's features to its time on each machine.
module swhen_infer #(
    parameter int MACHINES = 6  // 1 to 256.
) (
    `include "swhen_ports.svh"
);
  logic rst, command_valid, command_ready, command_last, reply_valid, reply_ready, reply_last;
  logic [63:0] command_word, reply_word;

  swhen_shell shell (.*);
  swhen_predictor #(.MACHINES(MACHINES)) core (.clk(ap_clk), .*);
endmodule
