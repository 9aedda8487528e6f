# Blocks threads in many kinds of frame, and prints Ruby's own backtrace of each. The first argument is the extension.
require ARGV.first

module Tired
  def doze = sleep
end

class Sleeper
  include Tired

  def initialize(rests = false)
    rest if rests
  end

  def rest
    "so that $~ takes the place of the method's entry" =~ /entry/
    doze
  end

  def self.nest
    [1].each do
      [2].each_with_index do
        new.rest
      end
    end
  end

  define_method(:made) { rest }
  alias lie_down rest
end

module Outer
  Point = Struct.new(:x) do
    def wait(queue) = queue.pop
  end
end

def through_c = Calls.pass_on { Sleeper.new.rest }

def rescuing
  raise "trouble"
rescue RuntimeError
  Sleeper.new(true)
end

def escaping
  kept = proc { Sleeper.new.lie_down }
  kept.call
end

def built_in = loop { 1.times { 1.then { Sleeper.new.made } } }

def evaluating = [1].each { eval("\n[2].each {\nSleeper.nest }", binding, "evaluated.rb", 10) }

# Its table of lines needs several blocks.
eval "def lengthy(x)\n#{"x += 1\n" * 400}sleep\nx\nend", binding, "lengthy.rb"

nameless = Class.new { def linger = sleep }
# A copy has no name, though in 3.1 its table of variables still holds that of the original.
class Original
  def dawdle = sleep
end
threads = [
  Thread.new { through_c },
  Thread.new { rescuing },
  Thread.new { escaping },
  Thread.new { built_in },
  Thread.new { evaluating },
  Thread.new { lengthy(0) },
  Thread.new { nameless.new.linger },
  Thread.new { Original.dup.new.dawdle },
  Thread.new { Outer::Point.new.wait(Queue.new) },
  Thread.new { Fiber.new { Sleeper.nest }.resume },
  Thread.new { Enumerator.new { Sleeper.nest }.next },
  Thread.main,
]
threads[0].name = "a name that is longer than the kernel's"
threads[1].name = "线程"

# Before 3.4 a backtrace does not say whose a method is.
OWNERS = {
  "Object#" => %w[through_c rescuing escaping built_in evaluating lengthy], "Kernel#" => %w[sleep loop then eval],
  "Tired#" => %w[doze], "Sleeper#" => %w[initialize rest], "Sleeper." => %w[nest], "Outer::Point#" => %w[wait],
  "Calls." => %w[call_back pass_on], "Array#" => %w[each], "Enumerable#" => %w[each_with_index], "Class#" => %w[new],
  "Integer#" => %w[times], "Thread::Queue#" => %w[pop],
}.flat_map { |owner, methods| methods.product([owner]) }.to_h

def spell(locations)
  labels = locations.map(&:label)
  if RUBY_VERSION < "3.4"
    labels.map! { |label| label.sub(/\S+\z/) { |method| "#{OWNERS[method]}#{method}" } }
    labels[-2..] = ["Enumerator::Generator#each", "Enumerator#each"] if labels.last == "Array#each"
  end
  labels.zip(locations).map { |label, location| "#{label}@#{location.path}:#{location.lineno}" }.join("\t")
end

Thread.new do
  sleep 0.01 until threads.all? { |thread| %w[sleep pop].include?(thread.backtrace_locations.first&.base_label) && thread.stop? }
  3.times { GC.start } if ARGV.include?("old")
  $stdout.syswrite(threads.map { |thread| spell(thread.backtrace_locations) + "\n" }.join + "ready\n")
end

class Sleeper
  new.rest
end
