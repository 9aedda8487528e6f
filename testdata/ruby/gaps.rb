# Reads the clock below twenty different methods, and prints the share of its time in which it did not run.
def clock = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)

def step0
  stolen = 0
  sleep 0.5
  start = last = clock
  finish = start + (ARGV.last.to_f * 1e9).to_i
  while last < finish
    now = clock
    stolen += now - last if now - last > 2000
    last = now
  end
  puts "stolen #{stolen.fdiv(last - start)}"
end

(1..18).each { |number| eval("def step#{number} = step#{number - 1}", binding, "/a/folder/of/some/length/file#{number / 3}.rb") }
step18
