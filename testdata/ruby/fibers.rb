# Fibers whose chains never cross, marked as in chains.rb. Each starts in the same block.
def left_leaf(x) = x + 1
def right_leaf(x) = x + 2

def left
  Fiber.yield(left_leaf(1)) while true  # Object#left > Object#left_leaf
end

def right
  [1].cycle { Fiber.yield(right_leaf(2)) }  # Object#right > block in Object#right, block in Object#right > Object#right_leaf
end

def switch(first, second)
  turns = 0
  greetings = ["", nil, "ready\n"] # by the last, each way through the loop has been compiled
  while true
    first.resume
    second.resume
    $stdout.syswrite(greetings.shift || "") if (turns += 1) % 1000 == 0
  end
end

root = proc { |*call| send(*call) }  # block in <main> > Object#left, block in <main> > Object#right, block in <main> > Object#switch
first, second = %i[left right].map { |name| Fiber.new(&root).tap { _1.resume(name) } }
Fiber.new(&root).resume(:switch, first, second)
