// Streams a buffer from memory. It asks only for what it has room for, so never holds up the bus.
module swhen_reader (
    input  logic        clk,
    input  logic        rst,
    input  logic        launch,
    input  logic [63:3] base,
    input  logic [31:0] words,
    output logic        failed,  // A read of this launch was answered with an error.

    output logic        m_axi_gmem_arvalid,
    input  logic        m_axi_gmem_arready,
    output logic [63:0] m_axi_gmem_araddr,
    output logic [7:0]  m_axi_gmem_arlen,
    input  logic        m_axi_gmem_rvalid,
    output logic        m_axi_gmem_rready,
    input  logic [63:0] m_axi_gmem_rdata,
    input  logic [1:0]  m_axi_gmem_rresp,

    output logic        out_valid,
    input  logic        out_ready,
    output logic [63:0] out_word
);
  // Bursts end at multiples of 16 words, and so never cross 4 KiB.
  localparam logic [4:0] BURST = 16;
  localparam int ROOM = 256;

  logic [63:3] address;
  logic [31:0] unasked;
  logic [8:0] room;
  logic [4:0] beats, to_boundary;
  logic asked, taken;

  assign to_boundary = BURST - 5'(address[6:3]);
  assign asked = m_axi_gmem_arvalid && m_axi_gmem_arready;
  assign taken = out_valid && out_ready;
  assign m_axi_gmem_araddr = {address, 3'b0};
  assign m_axi_gmem_arlen = 8'(beats) - 8'd1;

  always_ff @(posedge clk) begin
    if (!m_axi_gmem_arvalid) begin
      beats <= unasked < 32'(to_boundary) ? unasked[4:0] : to_boundary;
      m_axi_gmem_arvalid <= unasked != 0 && room >= 9'(BURST);
    end else if (asked) begin
      address <= address + 61'(beats);
      unasked <= unasked - 32'(beats);
      m_axi_gmem_arvalid <= 1'b0;
    end
    room <= room + 9'(taken) - (asked ? 9'(beats) : '0);
    if (m_axi_gmem_rvalid && m_axi_gmem_rresp != 0) failed <= 1'b1;
    if (launch) {address, unasked, failed} <= {base, words, 1'b0};
    if (rst) {m_axi_gmem_arvalid, unasked, room} <= {1'b0, 32'd0, 9'(ROOM)};
  end

  swhen_fifo #(.WIDTH(64), .DEPTH(ROOM)) queue (
      .clk, .rst,
      .in_valid(m_axi_gmem_rvalid), .in_ready(m_axi_gmem_rready), .in_data(m_axi_gmem_rdata),
      .out_valid, .out_ready, .out_data(out_word)
  );
endmodule
