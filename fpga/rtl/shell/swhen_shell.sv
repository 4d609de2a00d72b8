// All that a kernel needs around its core: registers, a reader of commands and a writer of replies.
//
// The core gets whole commands only. It answers each in order, and marks the last word that it
// has to say about one with `reply_last`.
module swhen_shell (
    output logic        rst,

    output logic        command_valid,
    input  logic        command_ready,
    output logic [63:0] command_word,
    output logic        command_last,

    input  logic        reply_valid,
    output logic        reply_ready,
    input  logic [63:0] reply_word,
    input  logic        reply_last,

    `include "swhen_ports.svh"
);
  logic clk;

  assign clk = ap_clk;
  always_ff @(posedge clk) rst <= !ap_rst_n;

  // Every burst is of whole words at rising addresses, with one id, and may be buffered or merged.
  assign {m_axi_gmem_arid, m_axi_gmem_awid} = '0;
  assign {m_axi_gmem_arsize, m_axi_gmem_awsize} = {2{3'd3}};
  assign {m_axi_gmem_arburst, m_axi_gmem_awburst} = {2{2'b01}};
  assign {m_axi_gmem_arcache, m_axi_gmem_awcache} = {2{4'b0011}};
  assign m_axi_gmem_wstrb = '1;
  assign m_axi_gmem_bready = 1'b1;

  logic launch, finished;
  logic [63:0] commands, replies;
  logic [31:0] command_words, reply_words;

  swhen_control control (.*);

  logic read_valid, read_ready, read_failed, drained, cut_short;
  logic [63:0] read_word;
  logic [31:0] command_sum;

  swhen_reader reader (
      .base(commands[63:3]), .words(command_words), .failed(read_failed),
      .out_valid(read_valid), .out_ready(read_ready), .out_word(read_word), .*
  );

  swhen_checksum checksum (
      .clk, .clear(launch), .valid(read_valid && read_ready), .word(read_word), .sum(command_sum)
  );

  swhen_framer framer (
      .clk, .rst, .launch, .words(command_words), .drained, .cut_short,
      .in_valid(read_valid), .in_ready(read_ready), .in_word(read_word),
      .out_valid(command_valid), .out_ready(command_ready), .out_word(command_word),
      .out_last(command_last)
  );

  // This queue keeps the core's logic and the writer's in different cycles.
  logic queued_valid, queued_ready, queued_last;
  logic [63:0] queued_word;

  swhen_fifo #(.WIDTH(65), .DEPTH(4)) outbox (
      .clk, .rst,
      .in_valid(reply_valid), .in_ready(reply_ready), .in_data({reply_last, reply_word}),
      .out_valid(queued_valid), .out_ready(queued_ready), .out_data({queued_last, queued_word})
  );

  // No core holds as many as 256 commands, so these counts are equal only when it holds none.
  logic [7:0] given, answered;

  always_ff @(posedge clk) begin
    if (command_valid && command_ready && command_last) given <= given + 1'b1;
    if (queued_valid && queued_ready && queued_last) answered <= answered + 1'b1;
    if (rst) {given, answered} <= '0;
  end

  logic write_valid, write_ready, write_last, written;
  logic [63:0] write_word;

  swhen_trailer trailer (
      .words(reply_words), .answered(drained && given == answered),
      .in_valid(queued_valid), .in_ready(queued_ready), .in_word(queued_word),
      .out_valid(write_valid), .out_ready(write_ready), .out_word(write_word),
      .out_last(write_last), .*
  );

  swhen_writer writer (
      .base(replies[63:3]), .idle(written),
      .in_valid(write_valid), .in_ready(write_ready), .in_word(write_word), .in_last(write_last), .*
  );

  // A failed write cannot be reported in writing: the host sees it by the trailer's check.
  logic unused;
  assign unused = ^{
    m_axi_gmem_bresp, m_axi_gmem_bid, m_axi_gmem_rid, m_axi_gmem_rlast, commands[2:0], replies[2:0]
  };
endmodule
