// The forest's size, and what its trees are told.
package swhen_forest_pkg;

  localparam int TREES = 128;
  localparam int NODES = 64;
  localparam int FEATURES = 128;
  localparam int GROVE = 16;  // Trees that share one copy of each broadcast register.
  localparam int JOBS = 4;  // Jobs in flight, each with a buffer of features in every tree.

  // A leaf is stored as a split that leads to itself both ways, so a walk may go on past it.
  typedef struct packed {
    logic [31:0] value;
    logic        on_code;  // Splits on the machine's code instead of a feature.
    logic [6:0]  feature;
    logic [5:0]  left;
    logic [5:0]  right;
  } node_t;

  // Sent to every tree on every cycle. Each of the last three is for another stage of the walk.
  typedef struct packed {
    logic        bank;     // The one that serves. Nodes are written to the other.
    logic [5:0]  address;  // Of a node, or of a pair of features.
    logic [63:0] data;
    logic        write_features;
    logic [1:0]  write_buffer;
    logic [1:0]  read_buffer;
    logic [31:0] code;
    logic        restart;
  } broadcast_t;

endpackage
