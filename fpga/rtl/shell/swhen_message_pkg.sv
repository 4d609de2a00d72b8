// The messages that both kernels speak, as docs/fpga-kernels.md defines them.
//
// Streams follow one rule everywhere: a word moves on a clock edge at which `valid` and `ready`
// are both high, and until then the sender holds it. `rst` is synchronous.
package swhen_message_pkg;

  typedef enum logic [7:0] {
    IDENTIFY = 8'h01,
    TREE     = 8'h10,
    SWAP     = 8'h11,
    PREDICT  = 8'h12,
    RESET    = 8'h20,
    SUBMIT   = 8'h21,
    ADVANCE  = 8'h22,
    CANCEL   = 8'h23,
    LIST     = 8'h24,
    RELEASE  = 8'h25,
    SLOT     = 8'h26,
    REFUSED  = 8'hFE,
    END      = 8'hFF
  } op_e;

  typedef enum logic [7:0] {
    ACCEPTED       = 8'd0,
    UNKNOWN_OP     = 8'd1,
    WRONG_LENGTH   = 8'd2,
    OUT_OF_RANGE   = 8'd3,
    NOT_SET_UP     = 8'd4,
    ALREADY_LISTED = 8'd5
  } reason_e;

  localparam logic [31:0] VERSION = 1;

  typedef struct packed {
    logic [31:0] value;
    logic [15:0] length;
    logic [7:0]  detail;  // The format's `small`, which is a keyword here.
    logic [7:0]  op;
  } header_t;

endpackage
