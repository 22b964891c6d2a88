# Writes PTX with `count` kernels of 5 kB each. Kernel k adds k + 150 to an integer.
BEGIN {
  print "// Generated.\n.version 7.0\n.target sm_75\n.address_size 64"
  for (k = 0; k < count; k++) {
    print ".visible .entry k" k "(.param .u64 total)\n{\n\t.reg .b32 %value<152>;\n\t.reg .b64 %at;"
    print "\tld.param.u64 %at, [total];\n\tld.u32 %value0, [%at];"
    for (i = 0; i <= 150; i++) print "\tadd.s32 %value" i + 1 ", %value" i ", " (i ? 1 : k) ";"
    print "\tst.u32 [%at], %value151;\n\tret;\n}"
  }
}
