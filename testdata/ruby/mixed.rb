# Ruby calls C, which calls a method in C, which calls Ruby. The first argument is the extension.
require ARGV.first

def leaf
  i = 0
  i += 1 while i < 300
end

def outer = Calls.pass_on { leaf }

def main(last)
  outer while Time.now < last
end

$stdout.syswrite("ready\n")
main(Time.now + ARGV.last.to_f)
