# Threads and fibers, each with work of its own, and a child that does the same.
def spin(i) = (i -= 1 while i > 0)

def first_work = spin(100_000)
def second_work = spin(100_000)
def left_work = spin(100)
def right_work = spin(100)
def child_work = spin(10_000)
def collect = Array.new(2000) { "garbage" * 3 }

def left = loop { left_work; Fiber.yield }
def right = loop { right_work; Fiber.yield }

def switch(last)
  fibers = [Fiber.new { left }, Fiber.new { right }]
  (500.times { fibers.each(&:resume) }; Thread.pass) while Time.now < last
end

def named(name, &work)
  Thread.new do
    Thread.current.name = name
    work.call
  end
end

last = Time.now + ARGV.last.to_f
child = fork { (child_work; collect) while Time.now < last }
[
  named("the first of two workers") { (first_work; Thread.pass) while Time.now < last },
  named("the second of two workers") { (second_work; Thread.pass) while Time.now < last },
  named("a thread that has fibers") { switch(last) },
].each(&:join)
Process.wait(child)
