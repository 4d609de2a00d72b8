// Passes on the replies that fit the buffer, adds the trailer, and ends the launch.
module swhen_trailer (
    input  logic        clk,
    input  logic        rst,
    input  logic        launch,
    input  logic [31:0] words,
    input  logic        answered,  // Every command of the launch has had its last reply.
    input  logic        cut_short,
    input  logic        read_failed,
    input  logic [31:0] command_sum,
    input  logic        written,
    output logic        finished,  // One cycle.

    input  logic        in_valid,
    output logic        in_ready,
    input  logic [63:0] in_word,

    output logic        out_valid,
    input  logic        out_ready,
    output logic [63:0] out_word,
    output logic        out_last   // The last word of the launch.
);
  import swhen_message_pkg::*;

  typedef enum logic [2:0] {IDLE, REPLIES, SUM, HEADER, CHECK, FLUSH} state_e;

  state_e state;
  logic [31:0] room, launches, cycles, reply_sum, check;
  logic fits, overflowed, in_trailer;

  assign in_trailer = state == HEADER || state == CHECK;
  assign in_ready = out_ready;
  assign out_valid = in_trailer ? room != 0 : in_valid && fits;
  assign out_last = state == CHECK || (state == HEADER && room[1:0] == 1 && !fits);

  always_comb
    case (state)
      HEADER:  out_word = {launches, 16'd1, 5'd0, read_failed, overflowed, cut_short, END};
      CHECK:   out_word = {cycles, check};
      default: out_word = in_word;
    endcase

  swhen_checksum checksum (
      .clk, .clear(launch), .valid(in_valid && in_ready && fits), .word(in_word), .sum(reply_sum)
  );

  always_ff @(posedge clk) begin
    // `fits` is `room > 2`: there is room for a reply word beside the trailer.
    if (out_valid && out_ready) {room, fits} <= {room - 1'b1, room > 3};
    if (in_valid && !fits) overflowed <= 1'b1;
    check <= command_sum + reply_sum;
    if (state == REPLIES) cycles <= cycles + 1'b1;
    finished <= 1'b0;
    case (state)
      IDLE:
      if (launch) begin
        {room, fits, overflowed, cycles} <= {words, words > 2, 1'b0, 32'd0};
        launches <= launches + 1'b1;
        state <= REPLIES;
      end
      REPLIES: if (answered) state <= SUM;
      SUM:     state <= HEADER;
      HEADER:  if (out_ready) state <= CHECK;
      CHECK:   if (out_ready) state <= FLUSH;
      default:
      if (written) begin
        finished <= 1'b1;
        state <= IDLE;
      end
    endcase
    if (rst) begin
      {launches, finished} <= '0;
      state <= IDLE;
    end
  end
endmodule
