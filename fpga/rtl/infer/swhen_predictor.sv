// The inference core: obeys IDENTIFY, TREE, SWAP and PREDICT.
//
// Jobs overlap: one is read while others are walked and answered. Any other command waits until
// they have left, which keeps the replies in order and puts a swap between two jobs.
module swhen_predictor #(
    parameter int MACHINES = 6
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
  import swhen_forest_pkg::*;

  typedef enum logic [3:0] {
    HEADER, CHECK, DECODE, SKIP, TREE_NODES, SWAP_BASE, SWAP_CODES, JOB_SCALES, JOB_FEATURES,
    REPLY, IDENTITY
  } state_e;

  state_e state;
  header_t header;
  reason_e verdict, reason;
  logic too_many_features;

  // The model that serves.
  logic loaded, bank;
  logic [5:0] splits;
  logic [7:0] last_machine;
  logic [39:0] base;
  logic [15:0] job_length;

  always_comb begin
    verdict = ACCEPTED;
    case (header.op)
      IDENTIFY: if (header.length != 0) verdict = WRONG_LENGTH;
      TREE:
      if (header.length != 16'(NODES)) verdict = WRONG_LENGTH;
      else if (header.detail >= 8'(TREES) || too_many_features) verdict = OUT_OF_RANGE;
      SWAP:
      if (header.length < 2 || header.length > 16'(1 + MACHINES)) verdict = WRONG_LENGTH;
      else if (header.detail >= 8'(NODES) || too_many_features) verdict = OUT_OF_RANGE;
      PREDICT:
      if (!loaded) verdict = NOT_SET_UP;
      else if (header.length != job_length) verdict = WRONG_LENGTH;
      else if (header.detail == 0) verdict = OUT_OF_RANGE;
      default: verdict = UNKNOWN_OP;
    endcase
  end

  logic [2:0] in_flight;
  logic [7:0] index, address;
  logic [63:0] data;
  logic write_node, write_features, write_code, filled;
  logic is_job, admitted, job_left, is_leaf, base_fits;
  node_t node;

  assign command_ready = !(state inside {CHECK, DECODE, REPLY, IDENTITY});
  assign admitted = state == DECODE && is_job && in_flight != 3'(JOBS);
  assign base_fits = command_word[63:39] == '0 || command_word[63:39] == '1;
  assign is_leaf = command_word[55:48] == 0;
  assign node = {
    command_word[31:0],
    command_word[39:32] == header.value[7:0],
    command_word[38:32],
    is_leaf ? {2{index[5:0]}} : {command_word[53:48], command_word[61:56]}
  };

  always_ff @(posedge clk) begin
    {write_node, write_features, write_code, filled} <= '0;
    address <= index;
    data <= state == TREE_NODES ? 64'(node) : command_word;
    if (command_valid && command_ready) index <= index + 1'b1;
    if (admitted != job_left) in_flight <= admitted ? in_flight + 1'b1 : in_flight - 1'b1;

    case (state)
      HEADER: begin
        header <= command_word;
        too_many_features <= command_word[63:32] > FEATURES;
        if (command_valid) state <= CHECK;
      end
      CHECK: begin
        reason <= verdict;
        is_job <= header.op == PREDICT && verdict == ACCEPTED;
        index <= '0;
        state <= DECODE;
      end
      DECODE:
      if (admitted) state <= JOB_SCALES;
      else if (in_flight == 0) begin
        if (header.length == 0) state <= REPLY;
        else if (reason != ACCEPTED) state <= SKIP;
        else if (header.op == TREE) state <= TREE_NODES;
        else state <= SWAP_BASE;
      end
      SKIP: if (command_valid && command_last) state <= REPLY;
      TREE_NODES:
      if (command_valid) begin
        write_node <= 1'b1;
        if (command_last) state <= REPLY;
      end
      SWAP_BASE:
      if (command_valid && base_fits) begin
        {loaded, bank, splits, base} <= {1'b1, !bank, header.detail[5:0], command_word[39:0]};
        last_machine <= header.length[7:0] - 8'd2;
        job_length <= header.length + 16'(header.value[7:1]) - 16'(!header.value[0]);
        index <= '0;
        state <= SWAP_CODES;
      end else if (command_valid) begin
        reason <= OUT_OF_RANGE;
        state  <= SKIP;
      end
      SWAP_CODES:
      if (command_valid) begin
        write_code <= 1'b1;
        if (command_last) state <= REPLY;
      end
      JOB_SCALES, JOB_FEATURES:
      if (command_valid) begin
        write_features <= state == JOB_FEATURES;
        filled <= command_last;
        if (state == JOB_SCALES && index == last_machine) begin
          index <= '0;
          state <= JOB_FEATURES;
        end
        if (command_last) state <= HEADER;
      end
      REPLY: if (reply_ready) state <= reply_last ? HEADER : IDENTITY;
      default: if (reply_ready) state <= HEADER;
    endcase

    if (rst) begin
      {loaded, bank, in_flight, filled} <= '0;
      state <= HEADER;
    end
  end

  logic sum_valid, job_valid, job_last;
  logic [38:0] sum;
  logic [63:0] job_word;

  swhen_forest #(.MACHINES(MACHINES)) forest (.tree(header.detail[6:0]), .*);

  swhen_submitter #(.MACHINES(MACHINES)) submitter (
      .job_valid(admitted), .job(header.value), .weight(header.detail),
      .scale_valid(state == JOB_SCALES && command_valid),
      .scale(command_word[63:32]), .allowed(command_word[16]),
      .out_valid(job_valid), .out_ready(reply_ready), .out_word(job_word), .out_last(job_last), .*
  );

  assign job_left = job_valid && reply_ready && job_last;
  assign reply_valid = job_valid || state == REPLY || state == IDENTITY;

  always_comb begin
    reply_last = 1'b1;
    if (state == IDENTITY) reply_word = {16'(FEATURES), 16'(NODES), 16'(TREES), 16'(MACHINES)};
    else if (state != REPLY) {reply_last, reply_word} = {job_last, job_word};
    else if (reason != ACCEPTED) reply_word = {header.value, 16'd0, reason, REFUSED};
    else if (header.op == IDENTIFY)
      {reply_last, reply_word} = {1'b0, VERSION, 16'd1, 8'd1, IDENTIFY};
    else reply_word = {header.value, 16'd0, header.detail, header.op};
  end
endmodule
