// The AXI4-Lite registers of an ap_ctrl_hs kernel. Other offsets read 0 and ignore writes.
module swhen_control (
    input  logic        clk,
    input  logic        rst,
    output logic        interrupt,

    input  logic        s_axi_control_awvalid,
    output logic        s_axi_control_awready,
    input  logic [11:0] s_axi_control_awaddr,
    input  logic        s_axi_control_wvalid,
    output logic        s_axi_control_wready,
    input  logic [31:0] s_axi_control_wdata,
    input  logic [3:0]  s_axi_control_wstrb,
    output logic        s_axi_control_bvalid,
    input  logic        s_axi_control_bready,
    output logic [1:0]  s_axi_control_bresp,
    input  logic        s_axi_control_arvalid,
    output logic        s_axi_control_arready,
    input  logic [11:0] s_axi_control_araddr,
    output logic        s_axi_control_rvalid,
    input  logic        s_axi_control_rready,
    output logic [31:0] s_axi_control_rdata,
    output logic [1:0]  s_axi_control_rresp,

    output logic        launch,    // One cycle, in which the arguments are to be taken.
    input  logic        finished,  // One cycle.
    output logic [63:0] commands,
    output logic [63:0] replies,
    output logic [31:0] command_words,
    output logic [31:0] reply_words
);
  localparam logic [11:0] CONTROL = 12'h00;
  localparam logic [11:0] GLOBAL_ENABLE = 12'h04;
  localparam logic [11:0] INTERRUPT_ENABLE = 12'h08;
  localparam logic [11:0] INTERRUPT_STATUS = 12'h0C;
  localparam logic [11:0] COMMANDS = 12'h10;
  localparam logic [11:0] REPLIES = 12'h18;
  localparam logic [11:0] COMMAND_WORDS = 12'h20;
  localparam logic [11:0] REPLY_WORDS = 12'h28;
  localparam logic [11:0] HIGH_HALF = 12'h04;

  // Launches do not overlap, so "ready" is "done", and "idle" is the opposite of "start".
  logic running, done, global_enable;
  logic [1:0] enable, status;

  logic writing, reading, writing_bits;
  logic [11:0] write_offset, read_offset;

  assign writing = s_axi_control_awready;
  assign writing_bits = writing && s_axi_control_wstrb[0];
  assign reading = s_axi_control_arvalid && s_axi_control_arready;
  assign write_offset = s_axi_control_awaddr & ~12'd3;
  assign read_offset = s_axi_control_araddr & ~12'd3;

  assign s_axi_control_wready = s_axi_control_awready;
  assign s_axi_control_arready = !s_axi_control_rvalid;
  assign s_axi_control_bresp = '0;
  assign s_axi_control_rresp = '0;

  // A write is taken once its address and its data are both on offer.
  always_ff @(posedge clk) begin
    s_axi_control_awready <= s_axi_control_awvalid && s_axi_control_wvalid
        && !writing && !s_axi_control_bvalid;
    s_axi_control_bvalid <= writing || (s_axi_control_bvalid && !s_axi_control_bready);
    s_axi_control_rvalid <= reading || (s_axi_control_rvalid && !s_axi_control_rready);
    if (rst) {s_axi_control_awready, s_axi_control_bvalid, s_axi_control_rvalid} <= '0;
  end

  always_ff @(posedge clk) begin
    if (writing)
      for (int i = 0; i < 32; i += 8)
        if (s_axi_control_wstrb[i/8])
          case (write_offset)
            COMMANDS:             commands[i+:8] <= s_axi_control_wdata[i+:8];
            COMMANDS + HIGH_HALF: commands[32+i+:8] <= s_axi_control_wdata[i+:8];
            REPLIES:              replies[i+:8] <= s_axi_control_wdata[i+:8];
            REPLIES + HIGH_HALF:  replies[32+i+:8] <= s_axi_control_wdata[i+:8];
            COMMAND_WORDS:        command_words[i+:8] <= s_axi_control_wdata[i+:8];
            REPLY_WORDS:          reply_words[i+:8] <= s_axi_control_wdata[i+:8];
            default:              ;
          endcase
    if (rst) {commands, replies, command_words, reply_words} <= '0;
  end

  always_ff @(posedge clk)
    if (reading)
      case (read_offset)
        CONTROL:              s_axi_control_rdata <= 32'({done, !running, done, running});
        GLOBAL_ENABLE:        s_axi_control_rdata <= 32'(global_enable);
        INTERRUPT_ENABLE:     s_axi_control_rdata <= 32'(enable);
        INTERRUPT_STATUS:     s_axi_control_rdata <= 32'(status);
        COMMANDS:             s_axi_control_rdata <= commands[31:0];
        COMMANDS + HIGH_HALF: s_axi_control_rdata <= commands[63:32];
        REPLIES:              s_axi_control_rdata <= replies[31:0];
        REPLIES + HIGH_HALF:  s_axi_control_rdata <= replies[63:32];
        COMMAND_WORDS:        s_axi_control_rdata <= command_words;
        REPLY_WORDS:          s_axi_control_rdata <= reply_words;
        default:              s_axi_control_rdata <= '0;
      endcase

  logic starting;
  logic [1:0] toggled;

  assign starting = writing_bits && write_offset == CONTROL && s_axi_control_wdata[0] && !running;
  assign toggled = writing_bits && write_offset == INTERRUPT_STATUS ? s_axi_control_wdata[1:0] : '0;

  always_ff @(posedge clk) begin
    launch <= starting;
    running <= starting || (running && !finished);
    done <= finished || (done && !starting && !(reading && read_offset == CONTROL));
    if (writing_bits && write_offset == GLOBAL_ENABLE) global_enable <= s_axi_control_wdata[0];
    if (writing_bits && write_offset == INTERRUPT_ENABLE) enable <= s_axi_control_wdata[1:0];
    status <= (status ^ toggled) | (finished ? enable : '0);
    interrupt <= global_enable && status != 0;
    if (rst) {launch, running, done, global_enable, enable, status, interrupt} <= '0;
  end
endmodule
