// Joins each job to its scales and its sums, and makes of them its SUBMIT command.
//
// The inputs have no `ready`: the queues hold all that JOBS jobs can bring.
module swhen_submitter #(
    parameter int MACHINES = 6
) (
    input  logic        clk,
    input  logic        rst,
    input  logic [7:0]  last_machine,
    input  logic [39:0] base,

    input  logic        job_valid,
    input  logic [31:0] job,
    input  logic [7:0]  weight,

    input  logic        scale_valid,
    input  logic [31:0] scale,
    input  logic        allowed,

    input  logic        sum_valid,  // At least two cycles after its scale.
    input  logic [38:0] sum,

    output logic        out_valid,
    input  logic        out_ready,
    output logic [63:0] out_word,
    output logic        out_last
);
  import swhen_message_pkg::*;
  import swhen_forest_pkg::*;

  localparam int WALKS = JOBS << $clog2(MACHINES);

  logic at_header, has_job, has_time, next_allowed, zipped, zipped_allowed;
  logic [31:0] next_job, next_scale;
  logic [15:0] ticks;
  logic [16:0] next_time;
  logic [7:0] next_weight, machine;
  logic [3:0] unused;

  swhen_fifo #(.WIDTH(40), .DEPTH(JOBS)) jobs (
      .clk, .rst, .in_valid(job_valid), .in_ready(unused[0]), .in_data({job, weight}),
      .out_valid(has_job), .out_ready(out_ready && at_header), .out_data({next_job, next_weight})
  );

  swhen_fifo #(.WIDTH(33), .DEPTH(WALKS)) scales (
      .clk, .rst, .in_valid(scale_valid), .in_ready(unused[1]), .in_data({allowed, scale}),
      .out_valid(unused[2]), .out_ready(sum_valid), .out_data({next_allowed, next_scale})
  );

  swhen_zipper zipper (
      .clk, .rst, .base, .in_valid(sum_valid), .sum, .scale(next_scale), .in_allowed(next_allowed),
      .out_valid(zipped), .ticks, .out_allowed(zipped_allowed)
  );

  swhen_fifo #(.WIDTH(17), .DEPTH(WALKS)) times (
      .clk, .rst, .in_valid(zipped), .in_ready(unused[3]), .in_data({zipped_allowed, ticks}),
      .out_valid(has_time), .out_ready(out_ready && !at_header), .out_data(next_time)
  );

  assign out_valid = at_header ? has_job : has_time;
  assign out_last = !at_header && machine == last_machine;
  assign out_word = at_header ? {next_job, 16'(last_machine) + 16'd1, next_weight, SUBMIT}
                              : 64'(next_time);

  always_ff @(posedge clk) begin
    if (out_valid && out_ready) begin
      at_header <= out_last;
      machine   <= at_header ? '0 : machine + 1'b1;
    end
    if (rst) at_header <= 1'b1;
  end
endmodule
