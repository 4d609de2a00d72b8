// Writes a stream to memory. A burst starts once all of it is at hand, so never holds up the bus.
module swhen_writer (
    input  logic        clk,
    input  logic        rst,
    input  logic        launch,
    input  logic [63:3] base,
    output logic        idle,  // The memory has acknowledged every whole burst.

    input  logic        in_valid,
    output logic        in_ready,
    input  logic [63:0] in_word,
    input  logic        in_last,  // Ends the burst early.

    output logic        m_axi_gmem_awvalid,
    input  logic        m_axi_gmem_awready,
    output logic [63:0] m_axi_gmem_awaddr,
    output logic [7:0]  m_axi_gmem_awlen,
    output logic        m_axi_gmem_wvalid,
    input  logic        m_axi_gmem_wready,
    output logic [63:0] m_axi_gmem_wdata,
    output logic        m_axi_gmem_wlast,
    input  logic        m_axi_gmem_bvalid
);
  // Bursts end at multiples of 16 words, and so never cross 4 KiB.
  logic [63:3] address;
  logic [3:0] offset, gathered, length;
  // Whole bursts, up to 16.
  logic [4:0] unsent, unacknowledged;
  logic taken, ends_burst, closed, sent, has_room, has_word, unused_ready;

  assign in_ready = has_room && !unacknowledged[4];
  assign taken = in_valid && in_ready;
  assign ends_burst = in_last || offset == '1;
  assign closed = taken && ends_burst;
  assign sent = m_axi_gmem_wvalid && m_axi_gmem_wready && m_axi_gmem_wlast;
  assign idle = unacknowledged == 0;

  assign m_axi_gmem_awaddr = {address, 3'b0};
  assign m_axi_gmem_awlen = 8'(length);
  assign m_axi_gmem_wvalid = has_word && unsent != 0;

  always_ff @(posedge clk) begin
    if (taken) begin
      offset   <= offset + 1'b1;
      gathered <= ends_burst ? '0 : gathered + 1'b1;
    end
    if (m_axi_gmem_awvalid && m_axi_gmem_awready) address <= {address[63:7] + 1'b1, 4'b0};
    if (closed != sent) unsent <= closed ? unsent + 1'b1 : unsent - 1'b1;
    if (closed != m_axi_gmem_bvalid)
      unacknowledged <= closed ? unacknowledged + 1'b1 : unacknowledged - 1'b1;
    if (launch) {address, offset} <= {base, base[6:3]};
    if (rst) {gathered, unsent, unacknowledged} <= '0;
  end

  swhen_fifo #(.WIDTH(4), .DEPTH(16)) bursts (
      .clk, .rst,
      .in_valid(closed), .in_ready(unused_ready), .in_data(gathered),
      .out_valid(m_axi_gmem_awvalid), .out_ready(m_axi_gmem_awready), .out_data(length)
  );

  swhen_fifo #(.WIDTH(65), .DEPTH(64)) queue (
      .clk, .rst,
      .in_valid(taken), .in_ready(has_room), .in_data({ends_burst, in_word}),
      .out_valid(has_word), .out_ready(m_axi_gmem_wready && unsent != 0),
      .out_data({m_axi_gmem_wlast, m_axi_gmem_wdata})
  );
endmodule
