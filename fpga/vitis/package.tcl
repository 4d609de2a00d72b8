# Packages one kernel as a Vitis object. This has never been run by Vivado itself.
#
#   vivado -mode batch -source package.tcl -tclargs KERNEL OUTPUT.xo [PARAMETER=VALUE ...]

set part xcu55c-fsvh2892-2L-e

set settings [lassign $argv kernel output]
if {$kernel ni {infer schedule} || $output eq ""} {
    error "arguments must be infer or schedule, an output and any PARAMETER=VALUE, not '$argv'"
}
set top swhen_$kernel
set here [file dirname [file normalize [info script]]]
set rtl [file join [file dirname $here] rtl]
set scratch [file rootname [file normalize $output]]

proc read_text {path} {
    set file [open $path]
    set text [read $file]
    close $file
    return $text
}

proc write_text {path text} {
    set file [open $path w]
    puts -nonewline $file $text
    close $file
}

# The packager takes only a Verilog top with its ports written out (UG1118), and Vitis cannot set a
# kernel's parameters. So such a top gets the kernel's name, and holds the SystemVerilog one.
set source [read_text $rtl/$kernel/$top.sv]
set parameters {}
foreach setting $settings {
    if {![regexp {^([A-Z]+)=([1-9]\d*)$} $setting -> name value] || $value > 256
            || ![regexp "parameter int $name = " $source]} {
        error "a setting must give a parameter of $top a value from 1 to 256, not be '$setting'"
    }
    lappend parameters ".${name}($value)"
}
set listed [read_text $rtl/shell/swhen_ports.svh]
foreach {_ direction width name} [regexp -all -inline -line {^(\w+) +logic (\[.*\])? *(\w+)} $listed] {
    lappend ports "    $direction wire $width $name"
    lappend connections "      .${name}($name)"
}
file delete -force $scratch/project $scratch/ip
file mkdir $scratch
write_text $scratch/${top}_body.sv [string map [list "module $top " "module ${top}_body "] $source]
write_text $scratch/$top.v "module $top (
[join $ports ,\n]
);
  ${top}_body [expr {$parameters eq {} ? {} : "#([join $parameters {, }])"}] body (
[join $connections ,\n]
  );
endmodule
"

set sources [lsort [glob $rtl/shell/*.sv $rtl/shell/*.svh $rtl/$kernel/*.sv]]
set sources [lsearch -all -inline -not -exact $sources $rtl/$kernel/$top.sv]

create_project $top $scratch/project -part $part
add_files -norecurse [list {*}$sources $scratch/${top}_body.sv $scratch/$top.v]
set_property include_dirs [list $rtl/shell] [current_fileset]
set_property top $top [current_fileset]
update_compile_order -fileset sources_1

ipx::package_project -root_dir $scratch/ip -vendor swhen -library kernel -taxonomy /KernelIP \
    -import_files -set_current true
set core [ipx::current_core]
# Every port must be part of an interface, and every interface must have a clock (UG1700).
foreach {port kind} {ap_clk clock ap_rst_n reset interrupt interrupt} {
    ipx::infer_bus_interface $port xilinx.com:signal:${kind}_rtl:1.0 $core
}
foreach port {s_axi_control m_axi_gmem} {
    ipx::associate_bus_interfaces -busif $port -clock ap_clk $core
}
ipx::associate_bus_interfaces -clock ap_clk -reset ap_rst_n $core
# The master's bursts are all of whole words at rising addresses, which spares the interconnect.
set master [ipx::get_bus_interfaces m_axi_gmem -of_objects $core]
foreach name {HAS_BURST SUPPORTS_NARROW_BURST} {
    set_property value 0 [ipx::add_bus_parameter $name $master]
}
set_property sdx_kernel true $core
set_property sdx_kernel_type rtl $core
set_property ipi_drc {ignore_freq_hz true} $core
ipx::update_checksums $core
ipx::save_core $core
close_project

package_xo -force -xo_path $output -kernel_name $top -ctrl_protocol ap_ctrl_hs \
    -ip_directory $scratch/ip -kernel_xml $here/$top.xml
