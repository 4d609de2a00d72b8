// The scheduling core: turns each command into orders to the lists, and their answers into replies.
//
// The lists never stall, so it keeps time by counting: after an order it pauses for as many cycles
// as the result takes. It also rests while a reply goes out, when no answer is ever due.
module swhen_scheduler #(
    parameter int MACHINES = 6,
    parameter int DEPTH = 10
) (
    input  logic        clk,
    input  logic        rst,

    input  logic        command_valid,
    output logic        command_ready,
    input  logic [63:0] command_word,
    input  logic        command_last,

    output logic        reply_valid,
    input  logic        reply_ready,
    output logic [63:0] reply_word,
    output logic        reply_last
);
  import swhen_message_pkg::*;
  import swhen_list_pkg::*;

  localparam int LEVELS = $clog2(MACHINES);
  localparam int ANSWER_DELAY = ANSWER_CYCLES + LEVELS;

  // A pause is a 1 for each of its cycles, so that one bit tells whether it is over.
  typedef logic [ANSWER_DELAY+AUCTION_CYCLES-1:0] pause_t;

  function automatic pause_t lasting(int cycles);
    return pause_t'((1 << cycles) - 1);
  endfunction

  localparam pause_t FOR_ANSWER = lasting(ANSWER_DELAY);
  localparam pause_t FOR_AUCTION = lasting(ANSWER_DELAY + AUCTION_CYCLES);
  localparam pause_t FOR_WORK = lasting(WORK_CYCLES - 1);
  // From the start of ADVANCE, until the soonest release reflects the command before it.
  localparam pause_t FOR_SOONEST = lasting(LEVELS);

  typedef enum logic [4:0] {
    HEADER, CHECK, DECODE, SKIP, REPLY, IDENTITY,
    RESET_SIZES, RESET_APPLY, SUBMIT_OFFER, SUBMIT_CHOOSE,
    ADVANCE_LOOK, ADVANCE_WORK, ADVANCE_POP, ADVANCE_RELEASE,
    CANCEL_THROUGH, CANCEL_BEFORE, CANCEL_REMOVE, LIST_ROTATE, LIST_SLOT
  } state_e;

  state_e state;
  pause_t pause;
  header_t header;
  reason_e verdict, reason;

  // As RESET left them.
  logic set_up;
  logic [8:0] machines, limit;
  logic [16:0] alpha;

  logic in_valid, in_ready, in_last;
  logic [63:0] in_word;
  logic [23:0] in_rank;

  swhen_ranker ranker (
      .clk, .rst,
      .in_valid(command_valid), .in_ready(command_ready), .in_word(command_word),
      .in_last(command_last),
      .out_valid(in_valid), .out_ready(in_ready), .out_word(in_word), .out_last(in_last),
      .out_rank(in_rank)
  );

  order_t order;
  answer_t answer;
  logic [16:0] soonest_wait;
  logic [7:0] soonest_machine;

  swhen_lists #(.MACHINES(MACHINES), .DEPTH(DEPTH), .LEVELS(LEVELS)) lists (.*);

  logic offered, won;
  logic [48:0] best_cost;
  logic [7:0] best_machine;
  logic [15:0] best_ticks, best_due;
  logic [23:0] best_rank;

  swhen_auction #(.ANSWER_DELAY(ANSWER_DELAY)) auction (
      .clear(state == DECODE), .weight(header.detail),
      .machine(order.machine), .ticks(order.entry.ticks), .rank(order.entry.rank),
      .has_room(answer.has_room), .hi_ahead(answer.hi_ahead), .lo_behind(answer.lo_behind), .*
  );

  always_comb begin
    verdict = ACCEPTED;
    case (header.op)
      IDENTIFY: if (header.length != 0) verdict = WRONG_LENGTH;
      RESET:
      if (header.length != 1) verdict = WRONG_LENGTH;
      else if (header.value > 1 << 16) verdict = OUT_OF_RANGE;
      SUBMIT:
      if (!set_up) verdict = NOT_SET_UP;
      else if (header.length != 16'(machines)) verdict = WRONG_LENGTH;
      else if (header.detail == 0) verdict = OUT_OF_RANGE;
      ADVANCE, CANCEL, LIST:
      if (!set_up) verdict = NOT_SET_UP;
      else if (header.length != 0) verdict = WRONG_LENGTH;
      default: verdict = UNKNOWN_OP;
    endcase
  end

  logic [8:0] machine, turns;
  logic [17:0] sizes;
  logic [31:0] ticks_left, tick, lo_through;
  logic [23:0] hi_through;
  logic acting, releasing;

  // The reply that is going out. `ends` is low if the command has more replies to come.
  header_t reply;
  logic [63:0] second;
  logic ends, has_second;

  assign reply_word = reply;
  assign reply_last = ends && !has_second;
  assign acting = !pause[0] && !reply_valid;
  assign in_ready = acting && state inside {HEADER, SKIP, RESET_SIZES, SUBMIT_OFFER};

  always_ff @(posedge clk)
    if (rst) reply_valid <= 1'b0;
    else if (reply_valid) begin
      if (reply_ready) {reply_valid, has_second, reply} <= {has_second, 1'b0, second};
    end else if (!pause[0])
      case (state)
        REPLY: begin
          {reply_valid, ends, has_second} <= 3'b110;
          if (reason != ACCEPTED) reply <= {header.value, 16'd0, reason, REFUSED};
          else reply <= {header.value, 16'd0, header.detail, header.op};
        end
        IDENTITY: begin
          {reply_valid, ends, has_second} <= 3'b111;
          reply  <= {VERSION, 16'd1, 8'd2, IDENTIFY};
          second <= 64'({16'(DEPTH), 16'(MACHINES)});
        end
        SUBMIT_CHOOSE: begin
          {reply_valid, ends, has_second} <= {reason == ACCEPTED, 2'b11};
          reply  <= {header.value, 16'd1, 8'(won), SUBMIT};
          second <= {best_machine, 56'(best_cost)};
        end
        ADVANCE_RELEASE: begin
          {reply_valid, ends, has_second} <= 3'b101;
          reply  <= {answer.job, 16'd1, order.machine, RELEASE};
          second <= 64'(tick);
        end
        CANCEL_REMOVE: begin
          {reply_valid, ends, has_second} <= 3'b110;
          reply <= {header.value, 16'd0, 8'(answer.found), CANCEL};
        end
        LIST_SLOT: begin
          {reply_valid, ends, has_second} <= {answer.listed, 2'b01};
          reply  <= {answer.job, 16'd1, order.machine, SLOT};
          second <= 64'(answer.slot);
        end
        default: ;
      endcase

  always_ff @(posedge clk) begin
    order.step <= NOTHING;
    offered <= 1'b0;
    {hi_through, lo_through} <= {answer.hi_ahead, answer.lo_behind};
    pause <= pause >> 1;
    if (answer.found && header.op == SUBMIT && reason == ACCEPTED) reason <= ALREADY_LISTED;

    if (acting)
      case (state)
        HEADER: begin
          header <= in_word;
          if (in_valid) state <= CHECK;
        end
        CHECK: begin
          reason <= verdict;
          {machine, turns, tick} <= '0;
          ticks_left <= header.value;
          order.entry <= {header.value, header.detail, 72'd0};
          state <= DECODE;
        end
        DECODE:
        if (reason != ACCEPTED) state <= header.length == 0 ? REPLY : SKIP;
        else begin
          if (header.op == SUBMIT || header.op == CANCEL) order.step <= FIND;
          if (header.op == ADVANCE) pause <= FOR_SOONEST;
          case (header.op)
            RESET:   state <= RESET_SIZES;
            SUBMIT:  state <= SUBMIT_OFFER;
            ADVANCE: state <= ADVANCE_LOOK;
            CANCEL:  state <= CANCEL_THROUGH;
            LIST:    state <= LIST_ROTATE;
            default: state <= IDENTITY;
          endcase
        end
        SKIP: if (in_valid && in_last) state <= REPLY;

        RESET_SIZES:
        if (in_valid) begin
          sizes <= {in_word[24:16], in_word[8:0]};
          if (in_word[15:0] == 0 || in_word[15:0] > 16'(MACHINES)) reason <= OUT_OF_RANGE;
          if (in_word[31:16] == 0 || in_word[31:16] > 16'(DEPTH)) reason <= OUT_OF_RANGE;
          state <= RESET_APPLY;
        end
        RESET_APPLY: begin
          if (reason == ACCEPTED) begin
            {set_up, limit, machines, alpha} <= {1'b1, sizes, header.value[16:0]};
            order.step <= CLEAR;
          end
          state <= REPLY;
        end

        SUBMIT_OFFER:
        if (in_valid) begin
          {order.step, order.machine, offered} <= {RANK, machine[7:0], in_word[16]};
          {order.entry.ticks, order.entry.rank} <= {in_word[15:0], in_rank};
          machine <= machine + 1'b1;
          if (in_word[15:0] == 0) reason <= OUT_OF_RANGE;
          if (in_last) begin
            pause <= FOR_AUCTION;
            state <= SUBMIT_CHOOSE;
          end
        end
        SUBMIT_CHOOSE: begin
          if (reason == ACCEPTED && won) order.step <= INSERT;
          {order.machine, order.entry.due} <= {best_machine, best_due};
          {order.entry.ticks, order.entry.rank} <= {best_ticks, best_rank};
          {order.hi_change, order.lo_change} <= {24'(best_ticks), 32'({header.detail, 16'd0})};
          state <= reason == ACCEPTED ? HEADER : REPLY;
        end

        // Time jumps from one release to the next. Those of one tick are 0 ticks apart.
        ADVANCE_LOOK: begin
          releasing <= !soonest_wait[16] && 32'(soonest_wait[15:0]) <= ticks_left;
          state <= ADVANCE_WORK;
        end
        ADVANCE_WORK: begin
          {order.step, order.machine} <= {WORK, soonest_machine};
          order.entry.ticks <= releasing ? soonest_wait[15:0] : ticks_left[15:0];
          ticks_left <= ticks_left - 32'(soonest_wait[15:0]);
          tick <= tick + 32'(soonest_wait[15:0]);
          if (releasing) pause <= FOR_WORK;  // A reply and a header take as long.
          state <= releasing ? ADVANCE_POP : REPLY;
        end
        ADVANCE_POP: begin
          {order.step, pause} <= {POP, FOR_ANSWER};
          state <= ADVANCE_RELEASE;
        end
        ADVANCE_RELEASE: state <= ADVANCE_LOOK;

        // The sums on both sides of a job differ by the work and the weight that it has left.
        CANCEL_THROUGH: begin
          order.step <= MARK_THROUGH;
          state <= CANCEL_BEFORE;
        end
        CANCEL_BEFORE: begin
          {order.step, pause} <= {MARK_BEFORE, FOR_ANSWER};
          state <= CANCEL_REMOVE;
        end
        CANCEL_REMOVE: begin
          order.step <= REMOVE;
          order.hi_change <= answer.hi_ahead - hi_through;
          order.lo_change <= lo_through - answer.lo_behind;
          state <= HEADER;
        end

        LIST_ROTATE:
        if (machine == machines) state <= REPLY;
        else begin
          {order.step, order.machine, pause} <= {ROTATE, machine[7:0], FOR_ANSWER};
          state <= LIST_SLOT;
        end
        LIST_SLOT: begin
          if (turns == 9'(DEPTH - 1)) {machine, turns} <= {machine + 1'b1, 9'd0};
          else turns <= turns + 1'b1;
          state <= LIST_ROTATE;
        end

        default: state <= HEADER;
      endcase

    if (rst) begin
      {set_up, pause} <= '0;
      state <= HEADER;
    end
  end
endmodule
