package straddle.spark;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;

/** Calls into Hadoop, and into those parts of Spark whose types differ between versions. */
final class Reflection {
    private Reflection() {}

    static Class<?> type(String name) throws ClassNotFoundException {
        return Class.forName(name, true, Reflection.class.getClassLoader());
    }

    /** {@code target} is a class for a static method. What the method throws is passed on. */
    static Object call(Object target, String name, Object... arguments) throws Exception {
        Class<?> type = target instanceof Class ? (Class<?>)target : target.getClass();
        for (; type != null; type = type.getSuperclass()) {
            for (Method method : type.getMethods()) {
                if (!method.getName().equals(name) || !accepts(method, arguments) ||
                    !Modifier.isPublic(method.getDeclaringClass().getModifiers()))
                    continue;
                try {
                    return method.invoke(target, arguments);
                } catch (InvocationTargetException e) {
                    throw e.getCause() instanceof Exception ? (Exception)e.getCause() : e;
                }
            }
        }
        throw new NoSuchMethodException(name + " of " + target);
    }

    private static boolean accepts(Method method, Object[] arguments) {
        Class<?>[] types = method.getParameterTypes();
        boolean fits = types.length == arguments.length;
        for (int i = 0; fits && i < types.length; i++)
            fits = (types[i] == boolean.class ? Boolean.class : types[i]).isInstance(arguments[i]);
        return fits;
    }
}
