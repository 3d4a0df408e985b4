// Written by `supervise install`. It only observes: each event goes to `supervise hook opencode`.
import { spawn } from "node:child_process"

const binary = "@BINARY@"
const wanted = /^(session\.(status|idle|error)|(permission|question)\.(asked|replied|rejected))$/

// opencode loads a plugin for each folder that it opens, and again when its settings change.
let loads = 0
let open = 0

export const Supervise = async () => {
  const children = new Set()
  const inTurn = new Set()
  let rejected = false
  let last = Promise.resolve()

  // One at a time, so that events arrive in order. opencode waits for none but those before its exit.
  const tell = (type, data) => {
    const input = JSON.stringify({ ...data, child: children.has(data.sessionID) })
    const run = (done) => {
      const hook = spawn(binary, ["hook", "opencode", type], { stdio: ["pipe", "ignore", "ignore"] })
      hook.on("error", done).on("close", done)
      hook.stdin.on("error", () => {}).end(input)
    }
    last = last.then(() => new Promise(run)).catch(() => {})
  }

  // No event says which session it has opened, but the command line of this process does.
  tell("loaded", { pid: loads++ ? undefined : process.pid })
  open++

  return {
    // A hook is known by its parent, so that must still be there.
    dispose: async () => {
      if (--open) return
      tell("disposed", {})
      await Promise.race([last, new Promise((done) => setTimeout(done, 2000).unref())])
    },
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const prompt = (parts ?? []).map((part) => part.text ?? "").join("\n")
      tell("chat.message", { sessionID, prompt, agent: message?.agent, model: message?.model })
    },
    event: async ({ event: { type, properties: data = {} } }) => {
      if (/^session\.(created|updated)$/.test(type) && data.info?.parentID) children.add(data.info.id)
      if (!wanted.test(type)) return
      // `busy` repeats within a turn, and `idle` follows an error that it must not overwrite.
      if (type === "session.status") {
        if (data.status?.type !== "busy" || inTurn.has(data.sessionID)) return
        inTurn.add(data.sessionID)
      }
      const ends = type === "session.idle" || type === "session.error"
      if (ends && !inTurn.delete(data.sessionID) && type === "session.idle") return
      // A refused dialog ends the turn with a plain `idle`.
      if (/^(permission|question)/.test(type)) rejected = data.reply === "reject" || type === "question.rejected"
      if (type === "session.status") rejected = false
      tell(type, { ...data, rejected })
    },
  }
}

// opencode 1 calls `server`. opencode 2 calls `setup`, in a service that all panes share, so there it does nothing.
export default { id: "supervise", server: Supervise, setup() {} }
