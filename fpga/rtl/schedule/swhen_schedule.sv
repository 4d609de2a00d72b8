// The scheduling kernel: a job's times to a machine, and the releases as ticks pass.
module swhen_schedule #(
    parameter int MACHINES = 6,  // 1 to 256.
    parameter int DEPTH = 10  // 1 to 256.
) (
    `include "swhen_ports.svh"
);
  logic rst, command_valid, command_ready, command_last, reply_valid, reply_ready, reply_last;
  logic [63:0] command_word, reply_word;

  swhen_shell shell (.*);
  swhen_scheduler #(.MACHINES(MACHINES), .DEPTH(DEPTH)) core (.clk(ap_clk), .*);
endmodule
