// Cuts a launch's words into commands. One that the buffer does not hold whole is dropped, so a
// core never waits for words that will not come.
module swhen_framer (
    input  logic        clk,
    input  logic        rst,
    input  logic        launch,
    input  logic [31:0] words,
    output logic        drained,    // Every word has been passed on or dropped.
    output logic        cut_short,

    input  logic        in_valid,
    output logic        in_ready,
    input  logic [63:0] in_word,

    output logic        out_valid,
    input  logic        out_ready,
    output logic [63:0] out_word,
    output logic        out_last    // The last word of its command.
);
  logic [31:0] unread;
  logic [15:0] length, to_come;
  logic at_header, dropping, ends;

  assign length = in_word[31:16];
  assign dropping = cut_short || (at_header && unread[31:16] == 0 && length >= unread[15:0]);
  assign ends = at_header ? length == 0 : to_come == 1;
  assign in_ready = !out_valid || out_ready;
  assign drained = unread == 0 && !out_valid;

  always_ff @(posedge clk) begin
    if (in_ready) out_valid <= in_valid && !dropping;
    if (in_valid && in_ready) begin
      out_word <= in_word;
      out_last <= ends;
      at_header <= ends;
      to_come <= at_header ? length : to_come - 1'b1;
      unread <= unread - 1'b1;
      cut_short <= dropping;
    end
    if (launch) {unread, at_header, cut_short} <= {words, 1'b1, 1'b0};
    if (rst) out_valid <= 1'b0;
  end
endmodule
